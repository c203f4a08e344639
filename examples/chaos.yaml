# An experiment on the quickstart's Cluster, which must first allow it:
#   kubectl annotate cluster orders cloud.pingcap.com/allow-chaos=true
apiVersion: cloud.pingcap.com/v1
kind: ChaosExperiment
metadata:
  name: lose-a-store
spec:
  clusterName: orders
  component: tikv
  fault:
    podFailure: {}
  duration: 30s
  abortWhen:
    failedProbes: 3
    availabilityBelow: 95
