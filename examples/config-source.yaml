# The fleet's cluster config in git, and rules for it and for every Cluster.
apiVersion: cloud.pingcap.com/v1
kind: ConfigSource
metadata:
  name: fleet
spec:
  repository: https://git.example.com/platform/tidb-config.git
  branch: main
  path: cluster-config.yaml
  secretRef: { name: tidb-config-reader }
  webhookSecretRef: { name: tidb-config-pushes }
  compliance:
    allowedVersions: [v8.5]
    forbiddenSettings:
      - { component: tidb, key: security.skip-grant-table }
      - { component: tikv, key: log.level, values: [debug, trace] }
    requiredSettings:
      - { component: pd, key: replication.max-replicas, value: 3 }
