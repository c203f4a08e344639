# What a tenant can do with the ServerlessCluster of serverless.yaml. The jobs need a Secret `bucket-keys`.
apiVersion: serverless.pingcap.com/v1alpha1
kind: TiDBAutoscaling
metadata: { name: demo }
spec:
  clusterName: demo
  maxReplicas: 3
  targetConnections: 100
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: Branch
metadata: { name: demo-staging }
spec:
  clusterName: demo
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: Export
metadata: { name: demo-tables }
spec:
  clusterName: demo
  format: CSV
  target:
    uri: s3://acme-exports/demo/
    credentialsSecretRef: { name: bucket-keys }
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: ServerlessImport
metadata: { name: staging-samples }
spec:
  clusterName: demo
  branchName: demo-staging
  source:
    uri: s3://acme-exports/samples/
    format: CSV
    credentialsSecretRef: { name: bucket-keys }
---
# The manager makes these by itself. One that is made by hand joins the pool's free ones.
apiVersion: serverless.pingcap.com/v1alpha1
kind: Keyspace
metadata:
  name: spare1
  labels: { serverless.pingcap.com/pool: general }
spec:
  pool: general
---
# The manager keeps one of these for each node of a pool, and deletes any other.
apiVersion: serverless.pingcap.com/v1alpha1
kind: NodeScore
metadata: { name: general.worker-1 }
spec: { pool: general, node: worker-1 }
