export const apiVersion = "cloud.pingcap.com/v1"

export const labels = {
  providerType: "cloud.pingcap.com/provider-type",
  provider: "cloud.pingcap.com/provider",
  project: "cloud.pingcap.com/project",
  region: "cloud.pingcap.com/region",
  network: "cloud.pingcap.com/network",
  cluster: "cloud.pingcap.com/cluster",
  /** On a data plane's namespace whose pods may reach every Cluster, to collect metrics. */
  monitoring: "cloud.pingcap.com/monitoring",
  addOn: "cloud.pingcap.com/add-on",
  /** On what we create: the id of the object that it belongs to. Nothing without it is changed or deleted. */
  owner: "cloud.pingcap.com/owner",
} as const

export const annotations = {
  /** The `uid` that the object first had. It survives a restore into another control plane, as `uid` does not. */
  instanceId: "cloud.pingcap.com/instance-id",
  suspend: "cloud.pingcap.com/suspend",
  migrated: "cloud.pingcap.com/migrated",
  abandon: "cloud.pingcap.com/abandon",
  /** A copy of a finished job's status, which most ways of restoring a control plane would lose. */
  record: "cloud.pingcap.com/record",
  /** The one generation of a Cluster for which nodes may be restarted although it has not converged. */
  forceRestart: "cloud.pingcap.com/force-restart",
  /** On a Cluster that ChaosExperiments may be run on. */
  allowChaos: "cloud.pingcap.com/allow-chaos",
} as const

export const finalizer = "cloud.pingcap.com/cleanup"

/** A Cluster with a finalizer that begins so goes on serving when it is deleted, until that is removed. */
export const userFinalizer = "users.cloud.pingcap.com/"

/** Selects what we create, so that caches need hold nothing else. */
export const managed = { "app.kubernetes.io/managed-by": "infra-provider" } as const
