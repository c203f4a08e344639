# After quickstart.yaml: back up, restore into a new Cluster, import files, stream changes.
apiVersion: cloud.pingcap.com/v1
kind: Backup
metadata: { name: before-sale }
spec:
  clusterName: orders
  deletionPolicy: Delete # or Retain: keep the files when this object goes
---
apiVersion: cloud.pingcap.com/v1
kind: Cluster
metadata: { name: orders-copy }
spec:
  network: shop
  version: v8.5.7
  tidb: { replicas: 1, cpu: 4, memory: 16Gi }
  tikv: { replicas: 3, cpu: 4, memory: 16Gi, storage: 200Gi }
---
apiVersion: cloud.pingcap.com/v1
kind: Restore
metadata: { name: orders-copy }
spec: { clusterName: orders-copy, backupName: before-sale }
---
apiVersion: v1
kind: Secret
metadata: { name: exports }
stringData: { accessKeyId: sandbox, secretAccessKey: sandbox }
---
apiVersion: cloud.pingcap.com/v1
kind: Import
metadata: { name: catalog }
spec:
  clusterName: orders
  mode: Logical # or Physical
  source:
    uri: s3://shop-exports/catalog/ # the sandbox provides sample files here
    format: CSV
    csv: { separator: ",", header: true }
    credentialsSecretRef: { name: exports }
---
apiVersion: cloud.pingcap.com/v1
kind: TiCDC
metadata: { name: orders }
spec:
  network: shop
  clusterName: orders
  replicas: 2
  changefeeds:
    - name: to-copy
      filter: ["shop.*"]
      sink: { clusterName: orders-copy } # or uri, with credentialsSecretRef
