# The serverless tier on the quickstart's Network. All but the last object are the platform team's.
apiVersion: cloud.pingcap.com/v1
kind: Cluster
metadata: { name: shared }
spec:
  network: shop
  version: v8.5.5
  keyspaces: true
  # This one TiDB has no keyspace. It moves the point up to which TiKV collects garbage.
  tidb: { replicas: 1, cpu: 4, memory: 16Gi }
  tikv: { replicas: 3, cpu: 4, memory: 16Gi, storage: 200Gi }
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: TiDBServerTemplate
metadata: { name: small }
spec: { cpu: 500m, memory: 1Gi }
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: TiDBPool
metadata: { name: general }
spec:
  cluster: { namespace: default, name: shared }
  template: small
  allowedNamespaces: {}
  workers: { count: 3, cpu: 4, memory: 16Gi }
  # Only for a TiDB that has standby mode. With 0, each wake starts a pod.
  standby: 2
  audit: { retention: 30d }
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: KeyspacePoolConfig
metadata: { name: general }
spec: { pool: general, free: 2 }
---
apiVersion: gateway.pingcap.com/v1alpha1
kind: Gateway
metadata: { name: general }
spec:
  pool: general
  mysql: { replicas: 1 }
  http: { replicas: 1 }
---
apiVersion: serverless.pingcap.com/v1alpha1
kind: ServerlessCluster
metadata: { name: demo }
spec:
  pool: general
