# After quickstart.yaml: a second Network, peerings, and a Cluster that uses the production features.
apiVersion: cloud.pingcap.com/v1
kind: Network
metadata: { name: analytics }
spec:
  provider: aws-main
  project: shop
  region: us-east-1
  cidr: 10.21.0.0/16
  hibernation: { idleAfter: 2h }
---
apiVersion: cloud.pingcap.com/v1
kind: NetworkPeer
metadata: { name: shop-analytics }
spec: { source: shop, target: analytics }
---
apiVersion: cloud.pingcap.com/v1
kind: NetworkPeer
metadata: { name: shop-app } # give a real VPC id; it then waits until the customer accepts
spec:
  source: shop
  external: { account: "222222222222", region: us-west-2, vpc: vpc-0a1b2c3d4e5f60718, cidr: 172.16.0.0/16 }
---
apiVersion: cloud.pingcap.com/v1
kind: Cluster
metadata: { name: reports }
spec:
  network: analytics
  version: v8.5.7
  paused: false
  deletionProtection: true
  pd: { replicas: 3, cpu: 2, memory: 4Gi, storage: 20Gi }
  tidb:
    replicas: 2
    cpu: 8
    memory: 16Gi
    config: { log: { slow-threshold: 500 } }
  tikv: { replicas: 6, cpu: 8, memory: 32Gi, storage: 500Gi, storageClass: io2 }
  tiflash: { replicas: 2, cpu: 8, memory: 64Gi, storage: 500Gi }
  encryption: { enabled: true } # a key of its own; keyId names the customer's instead
  access:
    public: { allowedCidrs: [203.0.113.0/24] }
    privateLink: { allowedAccounts: ["222222222222"] }
  backup: { schedule: "0 2 * * *", retention: 7d, pointInTime: true }
  maintenanceWindow: { days: [Sunday], start: "03:00", duration: 4h }
