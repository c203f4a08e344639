/** The control plane's objects at one moment, and what follows from them. */

import * as Core from "@infra/core"
import { Effect } from "effect"
import { Stage } from "./Stage.js"

const { Account, ProviderType, Provider, Network, NetworkPeer, Cluster, Backup, Restore, Import, TiCDC } = Core

export const kinds = { Account, ProviderType, Provider, Network, NetworkPeer, Cluster, Backup, Restore, Import, TiCDC }
export type KindName = keyof typeof kinds
export const kindNames = Object.keys(kinds) as ReadonlyArray<KindName>

export const jobKinds = ["Backup", "Restore", "Import"] as const
export type JobKind = (typeof jobKinds)[number]

export type ObjectOf<K extends KindName> = Core.Kind.Type<(typeof kinds)[K]>
export type World = { readonly [K in KindName]: ReadonlyArray<ObjectOf<K>> }

export interface Thing {
  readonly kind: KindName
  readonly name: string
  readonly object: ObjectOf<KindName>
}

/** From the server, since a cache would lag after a restart. */
export const read: Effect.Effect<World, Core.KubeError, Stage> = Effect.flatMap(Stage, ({ kube: { live } }) =>
  Effect.all({
    Account: live.list(Account),
    ProviderType: live.list(ProviderType),
    Provider: live.list(Provider),
    Network: live.list(Network),
    NetworkPeer: live.list(NetworkPeer),
    Cluster: live.list(Cluster),
    Backup: live.list(Backup),
    Restore: live.list(Restore),
    Import: live.list(Import),
    TiCDC: live.list(TiCDC),
  }),
)

export const thingsOf = (world: World): ReadonlyArray<Thing> =>
  kindNames.flatMap((kind) => world[kind].map((object) => ({ kind, name: object.metadata.name, object })))

export const nameOf = ({ metadata }: Core.HasMetadata): string => metadata.name

export const isStaying = ({ metadata }: Core.HasMetadata): boolean => !metadata.deletionTimestamp

export const isUnfinished = ({ status }: ObjectOf<JobKind>): boolean => !status.completedAt

/** Whether nothing more is to happen to it. A job may have failed, which is judged elsewhere. */
export const isSettled = ({ object }: Thing): boolean =>
  isStaying(object) && (Core.isReady(object) || ("completedAt" in object.status && object.status.result === "Failed"))

export const describe = ({ kind, name, object }: Thing): string => {
  const ready = Core.conditionOf(object.status, "Ready")
  const state = ready ? `${ready.reason}: ${ready.message}` : "no status"
  const generations = `generation ${ready?.observedGeneration} of ${object.metadata.generation}`
  return `${kind} ${name} (${isStaying(object) ? generations : "being deleted"}): ${state}`
}

type Named = readonly [kind: KindName, name: string | undefined]

/** Each object with what it cannot be without. A finished job needs no Cluster. */
const needsOf = (world: World): ReadonlyArray<readonly [Named, Named]> => {
  const of = <K extends KindName>(kind: K, needs: (object: ObjectOf<K>) => ReadonlyArray<Named>) =>
    world[kind].flatMap((object) => needs(object).map((need) => [[kind, nameOf(object)], need] as const))
  const clusterOf = (job: ObjectOf<JobKind>): Array<Named> =>
    isUnfinished(job) ? [["Cluster", job.spec.clusterName]] : []
  return [
    ...of("Provider", ({ spec }) => [
      ["Account", spec.account],
      ["ProviderType", spec.type],
    ]),
    ...of("Network", ({ spec }) => [["Provider", spec.provider]]),
    ...of("NetworkPeer", ({ spec }) => [
      ["Network", spec.source],
      ["Network", spec.target],
    ]),
    ...of("Cluster", ({ spec }) => [["Network", spec.network]]),
    ...of("Backup", (backup) => [["Network", backup.status.network], ...clusterOf(backup)]),
    ...of("Restore", clusterOf),
    ...of("Import", clusterOf),
    ...of("TiCDC", ({ spec }) => [
      ["Cluster", spec.clusterName],
      ["Cluster", spec.changefeeds?.[0]?.sink.clusterName],
    ]),
  ]
}

/** What would hold up a deletion, or wait, for ever. A job on a Cluster that is only going ends by itself. */
export const straysOf = (world: World): ReadonlyArray<Thing> => {
  const things = thingsOf(world)
  const find = ([kind, name]: Named) => things.find((thing) => thing.kind === kind && thing.name === name)
  const strays = needsOf(world).flatMap(([user, need]) => {
    const needed = find(need)
    const endsByItself = need[0] === "Cluster" && user[0] !== "TiCDC"
    const isMet = need[1] === undefined || (needed && (endsByItself || isStaying(needed.object)))
    return isMet ? [] : (find(user) ?? [])
  })
  return [...new Set(strays)].filter(({ object }) => isStaying(object))
}
