import { Schema } from "effect"
import type { RawObject } from "../../kube/Api.js"
import { digest } from "../../kube/Json.js"
import * as Kind from "../../kube/Kind.js"
import type { MemoryServer } from "../MemoryServer.js"
import { Claim, StatefulSet, TidbCluster } from "./Builtins.js"
import type { MemoryDatabase } from "./MemoryDatabase.js"

// One component of the stand-in for TiDB Operator. A rollout and a scale-in each take two passes.

const { Array: List, Number: Count, String: Text, Struct, Unknown, optional } = Schema

export const Member = Struct({
  baseImage: Text,
  replicas: Count,
  config: Unknown,
  env: Unknown,
  nodeSelector: Schema.optional(Schema.Record({ key: Text, value: Text })),
  recoverFailover: optional(Schema.Boolean),
  storageClassName: optional(Text),
  requests: Struct({ storage: optional(Text) }),
  storageClaims: optional(
    List(Struct({ storageClassName: Text, resources: Struct({ requests: Struct({ storage: Text }) }) })),
  ),
})

export const MemberStatus = Struct({
  phase: Text,
  image: optional(Text),
  statefulSet: optional(
    Struct({ replicas: Count, currentRevision: Text, updateRevision: Text }, { key: Text, value: Unknown }),
  ),
  stores: optional(Schema.Record({ key: Text, value: Struct({ podName: Text, state: Text }) })),
  failureStores: optional(Unknown),
})

export interface Pass {
  readonly server: MemoryServer
  readonly cluster: RawObject
  readonly version: string
  readonly database: MemoryDatabase
  /** Reports something that the real thing would not have survived. */
  readonly hazard: (message: string) => void
}

const labels = { "app.kubernetes.io/managed-by": "tidb-operator" }
export const scaledIn = "tidb.pingcap.com/pvc-defer-deleting"

const claimOf = ({ cluster: { metadata } }: Pass, component: string, ordinal: number) => ({
  namespace: metadata.namespace,
  name: `${component === "tiflash" ? "data0" : component}-${metadata.name}-${component}-${ordinal}`,
})

/** Makes the claims that are missing, as a StatefulSet does, and with `grow` gives all the wanted size. */
export const syncClaims = (pass: Pass, component: string, member: typeof Member.Type, grow: boolean): void => {
  const [first] = member.storageClaims ?? []
  const storage = first?.resources.requests.storage ?? member.requests.storage
  const spec = {
    storageClassName: first?.storageClassName ?? member.storageClassName,
    resources: { requests: { storage } },
  }
  for (let i = 0; storage && i < member.replicas; i++) {
    const ref = claimOf(pass, component, i)
    if (!pass.server.find(Claim, ref)) pass.server.create(Claim, { metadata: { ...ref, labels }, spec })
    else if (grow) pass.server.patch(Claim, ref, { spec })
  }
}

const sizeOf = (
  pass: Pass,
  component: string,
  member: typeof Member.Type,
  before: typeof MemberStatus.Type | undefined,
) => {
  const { failedStore, slowDrain, tiflashReplicas = 0 } = pass.database
  const keepsStores = component === "tikv" || component === "tiflash"
  const failureStores =
    component !== "tikv"
      ? undefined
      : failedStore
        ? { 1: { podName: failedStore } }
        : member.recoverFailover
          ? undefined
          : before?.failureStores
  const wanted = member.replicas + (failureStores ? 1 : 0)
  const running = before?.statefulSet?.replicas ?? wanted
  const staying = Object.values(before?.stores ?? {}).filter(({ state }) => state !== "Offline").length
  const wasDraining = before?.stores !== undefined && staying < running
  if (wasDraining && wanted > staying) pass.hazard(`${component} was raised while a store was draining`)
  const isHeld = slowDrain || (component === "tiflash" && tiflashReplicas > wanted)
  const replicas = keepsStores && wanted < running && (!wasDraining || isHeld) ? running : wanted
  for (let i = replicas; i < running; i++) {
    const ref = claimOf(pass, component, i)
    if (pass.server.find(Claim, ref))
      pass.server.patch(Claim, ref, { metadata: { annotations: { [scaledIn]: "true" } } })
  }
  const stores = Array.from({ length: keepsStores ? replicas : 0 }, (_, i) => {
    const podName = `${pass.cluster.metadata.name}-${component}-${i}`
    return [podName, { podName, state: i >= wanted ? "Offline" : podName === failedStore ? "Down" : "Up" }] as const
  })
  return {
    replicas,
    isDraining: replicas > wanted,
    stores: stores.length > 0 ? Object.fromEntries(stores) : undefined,
    failureStores,
  }
}

/** Moves one component on, and gives its status. */
export const syncMember = (
  pass: Pass,
  component: string,
  member: typeof Member.Type,
  before: typeof MemberStatus.Type | undefined,
): typeof MemberStatus.Type & { readonly synced: true } => {
  const { server, cluster, database } = pass
  const { replicas, isDraining, ...stores } = sizeOf(pass, component, member, before)
  const image = `${member.baseImage}:${pass.version}`
  const template = { spec: { containers: [{ image, env: member.env }], nodeSelector: member.nodeSelector } }
  const updateRevision = digest([template, member.config]).slice(0, 8)
  const isPoisoned = database.poison !== undefined && JSON.stringify([image, member.config]).includes(database.poison)
  const old = before?.statefulSet ?? { currentRevision: updateRevision, updateRevision }
  const currentRevision = old.updateRevision === updateRevision && !isPoisoned ? updateRevision : old.currentRevision
  const isRolling = currentRevision !== updateRevision
  if (isDraining && old.updateRevision !== updateRevision)
    pass.hazard(`${component} was restarted while a store was draining`)

  const ref = { namespace: cluster.metadata.namespace, name: `${cluster.metadata.name}-${component}` }
  const ownerReferences = [Kind.controllerReference(TidbCluster, cluster)]
  const { metadata } = server.apply(StatefulSet, ref, {
    metadata: { ...ref, labels, ownerReferences },
    spec: { replicas, template },
  })
  const down = Object.values(stores.stores ?? {}).filter(({ state }) => state === "Down").length
  const readyReplicas = replicas - down - (isPoisoned ? 1 : 0)
  const statefulSet = {
    replicas,
    readyReplicas,
    updatedReplicas: isRolling ? 1 : replicas,
    currentRevision,
    updateRevision,
  }
  server.patch(StatefulSet, ref, { status: { ...statefulSet, observedGeneration: metadata.generation } }, "status")
  syncClaims(pass, component, { ...member, replicas }, false)
  return { phase: isDraining ? "Scale" : isRolling ? "Upgrade" : "Normal", synced: true, image, statefulSet, ...stores }
}
