apiVersion: cloud.pingcap.com/v1
kind: Account
metadata: { name: gcp-main }
spec:
  cloud: gcp
  id: sandbox-project
---
apiVersion: cloud.pingcap.com/v1
kind: ProviderType
metadata: { name: gcp }
spec:
  cloud: gcp
  dataPlane: gardener
  regions:
    - { name: us-west1, zones: [us-west1-a, us-west1-b, us-west1-c] }
  machineTypes:
    - { name: n2-standard-4, cpu: 4, memory: 16Gi }
    - { name: n2-standard-8, cpu: 8, memory: 32Gi }
    - { name: n2-highmem-16, cpu: 16, memory: 128Gi }
  storageClasses: [pd-balanced, pd-ssd]
  versions: [v8.5.5, v8.5.7]
---
apiVersion: cloud.pingcap.com/v1
kind: Provider
metadata: { name: gcp-main }
spec:
  type: gcp
  account: gcp-main
  allowedNamespaces: {}
  gardener:
    cloudProfile: gcp
    kubernetesVersion: "1.34"
    credentialsBindingName: gcp-sandbox # already in the garden; the sandbox provides it
