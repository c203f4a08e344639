import { Predicate } from "effect"
import { diff, digest, type JsonObject, type MergePatch } from "../../../kube/Json.js"
import type { DraftOf } from "../../../kube/Kind.js"
import type { Pool } from "../../../ports/DataPlane.js"
import type { Owner } from "../../../ports/Owner.js"
import type { TidbCluster } from "../Kinds.js"
import { metadataOf, poolKey, poolNameOf, sqlPort, tidbName } from "../Layout.js"
import * as Shape from "./Shape.js"

// A shape in the terms of TiDB Operator v1, and of pools. What restarts pods belongs in the shape, not here.

type Draft = DraftOf<typeof TidbCluster>

/** Carries a digest of all that restarts a component, since the operator's status does not show such edits. */
export const revisionVariable = "INFRA_REVISION"

export const revisionOf = ({ pod, certificates }: Shape.Nodes): string => digest([pod, certificates.id]).slice(0, 16)

const serversOf = (nodes: Shape.Nodes) => ({
  ...nodes.pod,
  replicas: nodes.replicas,
  maxFailoverCount: 3,
  env: [...(Array.isArray(nodes.pod.env) ? nodes.pod.env : []), { name: revisionVariable, value: revisionOf(nodes) }],
})

const storesOf = (nodes: Shape.Stores) => ({
  ...serversOf(nodes),
  storageClassName: nodes.volumeClass,
  requests: { ...(Predicate.isRecord(nodes.pod.requests) ? nodes.pod.requests : {}), storage: nodes.storage },
})

/** Fields that the operator does not respell, and in which an edit by hand would put data at risk. */
export const safeguards = {
  // A claim that is deleted by mistake must not take the data with it. Our own cleanup lifts this.
  pvReclaimPolicy: "Retain",
  // The operator logs in through this Service to set the password, so it stays inside the data plane.
  tidb: { service: { type: "ClusterIP", port: sqlPort, exposeStatus: false } },
} as const

export const tidbClusterOf = (owner: Owner, shape: Shape.Shape): Draft => ({
  metadata: { ...metadataOf(owner, tidbName), annotations: { [Shape.annotation]: Shape.encode(shape) } },
  spec: {
    version: shape.version,
    suspendAction: { suspendStatefulSet: shape.paused },
    timezone: "UTC",
    pvReclaimPolicy: safeguards.pvReclaimPolicy,
    // The volume of a store that was scaled in holds nothing any more, and would be paid for until the end.
    enablePVReclaim: true,
    configUpdateStrategy: "RollingUpdate",
    enableDynamicConfiguration: true,
    tlsCluster: { enabled: true },
    pd: storesOf(shape.pd),
    tiflash: shape.tiflash && {
      ...serversOf(shape.tiflash),
      recoverFailover: true,
      storageClaims: [
        { storageClassName: shape.tiflash.volumeClass, resources: { requests: { storage: shape.tiflash.storage } } },
      ],
    },
    // A store that does not start can't say that its leaders have left, and the default would wait 25 hours for it.
    tikv: { ...storesOf(shape.tikv), recoverFailover: true, evictLeaderTimeout: "30m" },
    tidb: {
      ...serversOf(shape.tidb),
      tlsClient: { enabled: true },
      initializer: { createPassword: true },
      ...safeguards.tidb,
    },
  },
})

const overlay = (removals: unknown, wanted: unknown): unknown =>
  Predicate.isRecord(removals) && Predicate.isRecord(wanted)
    ? Object.fromEntries(
        Object.keys({ ...removals, ...wanted }).map((key) => [key, overlay(removals[key], wanted[key])]),
      )
    : (wanted ?? removals)

/**
 * All of the new shape, and the removal of what only the old one had. Server-side apply could not remove TiFlash, since
 * the operator comes to own fields in it.
 */
export const patchOf = (owner: Owner, from: Shape.Shape, to: Shape.Shape): MergePatch<Draft> => {
  const wanted: JsonObject = { ...tidbClusterOf(owner, to) }
  // The cast holds because both parts are parts of a draft.
  return overlay(diff(tidbClusterOf(owner, from), wanted), wanted) as MergePatch<Draft>
}

/** The pools that have room for each of these shapes. */
export const poolsOf = (owner: Owner, ...shapes: ReadonlyArray<Shape.Shape>): ReadonlyArray<Pool> => {
  const pools = new Map<string, Pool>()
  for (const [component, { machineType, replicas }] of shapes
    .filter(({ paused }) => !paused)
    .flatMap(Shape.entriesOf)) {
    const name = poolNameOf(owner, component, machineType)
    if (replicas <= (pools.get(name)?.nodes ?? 0)) continue
    pools.set(name, {
      name,
      machineType,
      nodes: replicas,
      labels: { [poolKey]: name },
      taint: { key: poolKey, value: name },
    })
  }
  return [...pools.values()]
}
