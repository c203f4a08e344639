/** Everything that tenants and the platform's team could do next. Nothing here asks for what would stall for good. */

import type { Json } from "@infra/core"
import type { History } from "./History.js"
import * as Manifests from "./Manifests.js"
import { cloudOf, clouds, create, edit, isMain, type Operation, offers, versions } from "./Manifests.js"
import { isStaying, isUnfinished, type KindName, nameOf, type ObjectOf, thingsOf, type World } from "./World.js"

/** Each Network costs an API server, and each Cluster a mysqld. */
const most = { Provider: 4, Network: 3, Cluster: 4, Backup: 6, Restore: 3, Import: 4, TiCDC: 2 } as const

type Cluster = ObjectOf<"Cluster">

const when = <A>(condition: unknown, ...items: ReadonlyArray<A>): ReadonlyArray<A> => (condition ? items : [])

const isAlike = (a: string, b: string) => cloudOf(a) === cloudOf(b)

/** Changefeeds and log backup rule out restores, physical imports and pauses, and the other way round. */
const isStreaming = (world: World, { metadata: { name }, spec, status }: Cluster) =>
  Boolean(spec.backup?.pointInTime || status.backup?.log) ||
  world.TiCDC.some(
    ({ spec, status }) =>
      spec.clusterName === name ||
      spec.changefeeds?.some(({ sink }) => sink.clusterName === name) ||
      status.changefeeds?.some(({ sinkCluster }) => sinkCluster === name),
  )

const mayStream = (world: World, cluster: Cluster) =>
  !cluster.spec.paused &&
  ![...world.Restore, ...world.Import].some((job) => job.spec.clusterName === nameOf(cluster) && isUnfinished(job))

const restores = (world: World, history: History, target: Cluster, name: string) =>
  world.Backup.flatMap((backup) => {
    const [backupName, clusterName] = [nameOf(backup), nameOf(target)]
    const { result, version = "" } = backup.status
    const [theirs, own] = [history.contentsOf(backupName).may, history.contentsOf(clusterName).may]
    const fits = isAlike(backupName, clusterName) && version <= target.spec.version
    if (!isStaying(backup) || result !== "Succeeded" || !fits || [...theirs].some((one) => own.has(one))) return []
    const window = world.Cluster.map(({ status }) => status.backup?.recoverable).find(
      (window) => window?.backupName === backupName,
    )
    const how = own.size > 0 ? { allowExistingData: true } : window ? { pointInTime: window.until } : {}
    return [create("Restore", name, { clusterName, backupName, ...how })]
  })

const creations = (world: World, history: History, serial: number): ReadonlyArray<Operation> => {
  const named = (like: string, what: string) => `${cloudOf(like)}-${what}-${serial}`
  const networks = world.Network.filter(isStaying).map(nameOf)
  const clusters = world.Cluster.filter(isStaying)
  const has = (kind: KindName, name: string) => world[kind].some((one) => nameOf(one) === name)
  // Spare platforms and Networks come back under their old names.
  const platforms = clouds.flatMap((cloud) => {
    const name = `${cloud}-spare`
    const parents = [...world.Account, ...world.ProviderType].filter((one) => nameOf(one) === name && isStaying(one))
    return Manifests.platform(name).filter(
      ({ kind }) => !has(kind, name) && (kind !== "Provider" || parents.length > 1),
    )
  })
  const onCluster = (cluster: Cluster) => {
    const name = nameOf(cluster)
    const sinks = clusters.filter((sink) => sink !== cluster && sink.spec.network === cluster.spec.network)
    const feeds = [
      Manifests.changefeed,
      ...sinks
        .filter((sink) => mayStream(world, sink))
        .map((sink) => ({ ...Manifests.changefeed, sink: { clusterName: nameOf(sink) } })),
    ]
    return [
      Manifests.backup(named(name, "backup"), name),
      Manifests.dataImport(named(name, "import"), name, "Logical"),
      ...when(
        !isStreaming(world, cluster),
        Manifests.dataImport(named(name, "import"), name, "Physical"),
        ...restores(world, history, cluster, named(name, "restore")),
      ),
      ...when(
        mayStream(world, cluster) && !world.TiCDC.some(({ spec }) => spec.clusterName === name),
        ...feeds.map((feed) => Manifests.ticdc(named(name, "cdc"), cluster.spec.network, name, feed)),
      ),
    ]
  }
  const all = [
    ...platforms,
    ...world.Provider.filter(isStaying).map((one) => Manifests.network(`${cloudOf(nameOf(one))}-spare`, nameOf(one))),
    ...networks.flatMap((source) =>
      networks
        .filter((target) => target !== source && isAlike(source, target) && world.NetworkPeer.length === 0)
        .map((target) => create("NetworkPeer", named(source, "peer"), { source, target })),
    ),
    ...networks.flatMap((network) =>
      [{}, { encryption: { enabled: true } }, { version: versions[2] }].map((more) =>
        Manifests.cluster(named(network, "cluster"), network, more),
      ),
    ),
    ...clusters.flatMap(onCluster),
  ]
  const limits: Partial<Record<KindName, number>> = most
  return all.filter(({ kind }) => world[kind].length < (limits[kind] ?? Number.POSITIVE_INFINITY))
}

const clusterEdits = (world: World, cluster: Cluster): ReadonlyArray<Json.JsonObject> => {
  const { tidb, tikv, tiflash, version, paused, access, backup, passwordRevision = 0 } = cluster.spec
  const allowedAccounts = [offers[cloudOf(nameOf(cluster))].customer]
  const newer = versions.find((other) => other > version)
  const schedule = "*/2 * * * *"
  if (paused) return [{ paused: false }]
  return [
    { tidb: { replicas: tidb.replicas === 1 ? 2 : 1 } },
    { tidb: { cpu: Number(tidb.cpu) === 4 ? 8 : 4 } },
    { tidb: { config: tidb.config ? null : { log: { "slow-threshold": 500 } } } },
    { tikv: { replicas: tikv.replicas === 3 ? 4 : 3 } },
    { tikv: { storage: `${Number.parseInt(`${tikv.storage}`, 10) + 10}Gi` } },
    { tiflash: tiflash ? null : { ...Manifests.node, replicas: 1, storage: "50Gi" } },
    { passwordRevision: passwordRevision + 1 },
    { access: { public: access?.public ? null : { allowedCidrs: ["203.0.113.0/24"] } } },
    { access: { privateLink: access?.privateLink ? null : { allowedAccounts } } },
    { backup: backup ? null : { schedule, pointInTime: mayStream(world, cluster) } },
    ...(newer ? [{ version: newer }] : []),
    ...when(!isStreaming(world, cluster), { paused: true }),
  ]
}

const edits = (world: World, serial: number): ReadonlyArray<Operation> => {
  const of = <K extends KindName>(kind: K, specs: (object: ObjectOf<K>) => ReadonlyArray<Json.JsonObject>) =>
    world[kind].filter(isStaying).flatMap((object) => specs(object).map((spec) => edit(kind, nameOf(object), spec)))
  // The specs of these cannot change, or not without other credentials.
  const relabelled = (["Account", "NetworkPeer", "Restore", "Import"] as const).flatMap((kind) =>
    world[kind].map(
      (object): Operation => ({
        verb: "edit",
        kind,
        name: nameOf(object),
        body: { metadata: { labels: { serial: `${serial}` } } },
      }),
    ),
  )
  return [
    ...relabelled,
    ...of("ProviderType", (type) => [
      { storageClasses: offers[cloudOf(nameOf(type))].storageClasses.slice(0, 3 - type.spec.storageClasses.length) },
    ]),
    ...of("Provider", ({ spec }) => {
      const newer = ["1.34", "1.35"].find((other) => other > (spec.gardener?.kubernetesVersion ?? ""))
      const matchLabels = spec.allowedNamespaces.matchLabels
        ? null
        : { "kubernetes.io/metadata.name": Manifests.namespace }
      return [{ allowedNamespaces: { matchLabels } }, ...(newer ? [{ gardener: { kubernetesVersion: newer } }] : [])]
    }),
    ...of("Network", ({ spec }) => [
      { project: `soak-${serial}` },
      { hibernation: { idleAfter: spec.hibernation?.idleAfter ? null : "5s" } },
    ]),
    ...of("Cluster", (cluster) => clusterEdits(world, cluster)),
    ...of("Backup", () => [{ retention: `${serial + 1}h` }]),
    ...of("TiCDC", ({ spec: { replicas, changefeeds = [] } }) => [
      { replicas: replicas === 1 ? 2 : 1 },
      { changefeeds: changefeeds.map((feed) => ({ ...feed, paused: !feed.paused })) },
      { changefeeds: changefeeds.map((feed) => ({ ...feed, filter: [`app${serial}.*`] })) },
    ]),
  ]
}

const deletions = (world: World): ReadonlyArray<Operation> =>
  thingsOf(world)
    .filter(({ name, object }) => isStaying(object) && !isMain(name))
    .map(({ kind, name }) => Manifests.remove(kind, name))

/** `serial` makes names and values new. */
export const possible = (world: World, history: History, serial: number): ReadonlyArray<Operation> => [
  ...creations(world, history, serial),
  ...edits(world, serial),
  ...deletions(world),
]

/** A job waits for as long as its Cluster is paused. */
export const resumptions = (world: World): ReadonlyArray<Operation> => {
  const jobs = [...world.Backup, ...world.Restore, ...world.Import].filter(isUnfinished)
  const awaited = new Set(jobs.map(({ spec }) => spec.clusterName))
  const paused = world.Cluster.filter((one) => one.spec.paused && isStaying(one) && awaited.has(nameOf(one)))
  return paused.map((cluster) => edit("Cluster", nameOf(cluster), { paused: false }))
}
