/** Whether what exists is what was asked for, by the word of the garden, the data planes, the clouds and the databases. */

import { Kind, type KubeClient, labels, Namespace, Secret, secretValue } from "@infra/core"
import { Array as Arrays, Effect, Schema } from "effect"
import mysql from "mysql2/promise"
import { Pod } from "../../packages/sandbox/src/kubernetes/Workloads.js"
import { attempt } from "../../packages/sandbox/src/SandboxError.js"
import { layoutOf } from "../../packages/sandbox/src/system/Directory.js"
import * as Ledger from "../../packages/sandbox/src/system/Ledger.js"
import type { History } from "./History.js"
import { databaseOf, namespace, rowsPerImport } from "./Manifests.js"
import { connect, Stage } from "./Stage.js"
import { describe, isSettled, kindNames, kinds, nameOf, type ObjectOf, thingsOf, type World } from "./World.js"

type Problems = Effect.Effect<ReadonlyArray<string>, { readonly message: string }, Stage>

const bare = (apiVersion: string, kind: string) => Kind.make({ apiVersion, kind, schema: Kind.NoBody })
const Shoot = bare("core.gardener.cloud/v1beta1", "Shoot")
const Binding = bare("security.gardener.cloud/v1alpha1", "CredentialsBinding")

const Claim = Kind.make({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  schema: Schema.Struct({ status: Schema.Struct({ capacity: Schema.Struct({ storage: Schema.String }) }) }),
})

const managed = { labels: { "app.kubernetes.io/managed-by": "infra-provider" } }

const compare = (what: string, found: ReadonlyArray<unknown>, wanted: ReadonlyArray<unknown>) => {
  const [is, should] = [found, wanted].map((list) => list.map(String).sort().join(", "))
  return is === should ? [] : [`${what} are [${is}], and should be [${should}]`]
}

const nodesOf = ({ live }: KubeClient, { metadata, spec, status }: ObjectOf<"Cluster">): Problems =>
  Effect.gen(function* () {
    const within = { namespace: status.dataPlaneNamespace }
    const [pods, claims] = [yield* live.list(Pod, within), yield* live.list(Claim, within)]
    return (["pd", "tikv", "tiflash", "tidb"] as const).flatMap((component) => {
      const nodes = spec[component]
      const isOwn = (object: Pod | Kind.Type<typeof Claim>) => new RegExp(`db-${component}-\\d+$`).test(nameOf(object))
      const times = (text: string) => Array<string>(nodes?.replicas ?? 0).fill(text)
      return [
        ...compare(
          `the ${component} pods of ${metadata.name}`,
          pods.filter(isOwn).map(({ spec, status }) => `${spec.containers[0]?.image} ${status?.phase}`),
          spec.paused ? [] : times(`pingcap/${component}:${spec.version} Running`),
        ),
        ...compare(
          `the ${component} volumes of ${metadata.name}`,
          claims.filter(isOwn).map(({ status }) => status.capacity.storage),
          nodes && "storage" in nodes ? times(`${nodes.storage}`) : [],
        ),
      ]
    })
  })

const dataPlaneOf = (world: World, network: string): Problems =>
  Effect.gen(function* () {
    const { sandbox } = yield* Stage
    const plane = yield* connect(yield* attempt(`reach ${network}`, () => sandbox.kubeconfig(namespace, network)))
    const clusters = world.Cluster.filter(({ spec }) => spec.network === network)
    const namespaces = (yield* plane.live.listMetadata(Namespace, managed)).filter((one) => one.labels?.[labels.owner])
    return [
      ...compare(
        `the namespaces in ${network}`,
        namespaces.map(({ name }) => name),
        clusters.map(({ status }) => status.dataPlaneNamespace),
      ),
      ...(yield* Effect.forEach(clusters, (cluster) => nodesOf(plane, cluster))).flat(),
    ]
  }).pipe(Effect.scoped)

/** Logs in as the connection Secret says, and counts the rows that Imports and Restores should have put there. */
const rowsOf = (history: History, cluster: string): Problems =>
  Effect.gen(function* () {
    const { kube } = yield* Stage
    const secret = yield* kube.live.get(Secret, { namespace, name: `${cluster}-connection` })
    const [host, port, user, password, ca] = ["host", "port", "username", "password", "ca.crt"].map(
      (key) => secretValue(secret, key) ?? "",
    )
    const session = yield* Effect.acquireRelease(
      attempt(`log in to ${cluster}`, () =>
        mysql.createConnection({ host, port: Number(port), user, password, ssl: { ca } }),
      ),
      (session) => Effect.sync(() => session.destroy()),
    )
    const counts = yield* Effect.forEach(history.contentsOf(cluster).must, (source) =>
      Effect.map(
        attempt(`read ${source} in ${cluster}`, () =>
          session.query<Array<mysql.RowDataPacket>>(`SELECT n FROM ${databaseOf(source)}.items`),
        ),
        ([rows]) => compare(`the rows of ${source} in ${cluster}`, [rows.length], [rowsPerImport]),
      ),
    )
    return counts.flat()
  }).pipe(Effect.scoped)

const cloudList = Effect.flatMap(Stage, ({ sandbox }) => attempt("list the clouds", sandbox.cloud.list))

const duplicates: Problems = Effect.map(cloudList, (resources) => {
  const owned = resources.flatMap(({ type, id, tags }) => {
    const owner = tags["cloud.pingcap.com/owner"] ?? tags["infra-owner"]
    return owner ? [{ id, purpose: `${type} ${owner}` }] : []
  })
  return Object.entries(Arrays.groupBy(owned, ({ purpose }) => purpose))
    .filter(([, all]) => all.length > 1)
    .map(([purpose, all]) => `the ${purpose} was made more than once: ${all.map(({ id }) => id).join(", ")}`)
})

const shootsOf = (world: World): Problems =>
  Effect.gen(function* () {
    const shoots = (yield* (yield* Stage).garden.live.listMetadata(Shoot)).map(({ name }) => name)
    return compare(
      "the Shoots",
      shoots,
      world.Network.map(({ spec }) => spec.shootName),
    )
  })

const unsettled = (world: World): ReadonlyArray<string> =>
  thingsOf(world)
    .filter((thing) => !isSettled(thing))
    .map(describe)

export const differences = (world: World, history: History): Problems => {
  if (unsettled(world).length > 0) return Effect.succeed(unsettled(world))
  const awake = world.Network.filter(({ status }) => !status.hibernation)
  const running = world.Cluster.filter(({ spec }) => !spec.paused)
  const checks = [
    shootsOf(world),
    duplicates,
    ...awake.map((network) => dataPlaneOf(world, nameOf(network))),
    ...running.map((cluster) => rowsOf(history, nameOf(cluster))),
  ]
  return Effect.map(Effect.all(checks), Arrays.flatten)
}

/** The processes of a sandbox that has no data plane. */
const fixtures = /^(supervisor|etcd|moto|host-.|garden-apiserver|control-plane-.*)$/

/** Nothing may be left at the moment when the last object has gone, so this is not waited for. */
export const leftovers: Problems = Effect.gen(function* () {
  const { sandbox, kube, garden } = yield* Stage
  const namesOf = (what: string, all: ReadonlyArray<{ readonly name: string }>) =>
    all.map(({ name }) => `${what} ${name}`)
  const objects = yield* Effect.forEach(kindNames, (kind) =>
    // A list of whole objects would leave out those that do not decode.
    Effect.map(kube.api.list(kinds[kind], {}), ({ items }) => items.map((one) => `${kind} ${nameOf(one)}`)),
  )
  const secrets = yield* kube.live.listMetadata(Secret, { namespace })
  const processes = yield* Ledger.entries(layoutOf(sandbox.dir))
  return [
    ...objects.flat(),
    ...(yield* cloudList).map(({ cloud, type, id }) => `${cloud} ${type} ${id}`),
    ...namesOf("Shoot", yield* garden.live.listMetadata(Shoot)),
    ...namesOf("CredentialsBinding", yield* garden.live.listMetadata(Binding, managed)),
    ...namesOf("Secret in the garden", yield* garden.live.listMetadata(Secret, managed)),
    ...namesOf("Secret", yield* kube.live.listMetadata(Secret, { namespace, ...managed })),
    ...namesOf(
      "finalizer on the Secret",
      secrets.filter(({ finalizers }) => finalizers?.length),
    ),
    ...namesOf(
      "process",
      processes.filter(({ name }) => !fixtures.test(name)),
    ),
  ].map((what) => `left behind: ${what}`)
})
