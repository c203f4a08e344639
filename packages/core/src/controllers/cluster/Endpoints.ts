import { Effect } from "effect"
import * as Cidr from "../../api/Cidr.js"
import type { Cluster } from "../../api/Cluster.js"
import { Cloud } from "../../ports/Cloud.js"
import { Waiting } from "../../runtime/Outcome.js"
import { independently } from "../Conventions.js"
import { conceal, expose, findLoadBalancer } from "./cloud/LoadBalancers.js"
import { ensurePrivateLink, withdrawPrivateLink } from "./cloud/PrivateLink.js"
import type { TidbCluster } from "./Kinds.js"
import { dnsNameOf } from "./Layout.js"
import { admitClients, admitsClients } from "./Namespace.js"
import { type Home, type Scene, sceneOf, type Task } from "./Scene.js"
import { publishConnection } from "./secrets/Connection.js"
import { hasPassword } from "./secrets/Password.js"

type Endpoints = NonNullable<Cluster["status"]["endpoints"]>

const report = <Name extends keyof Endpoints>(
  { run }: Home,
  name: Name,
  fields: Partial<Endpoints[Name]> | undefined,
) =>
  Effect.suspend(() => {
    const { endpoints } = run.status()
    if (!fields && !endpoints?.[name]) return Effect.void
    return run.report({ endpoints: { ...endpoints, [name]: fields && { ...endpoints?.[name], ...fields } } })
  })

/** Those that can be read: access is narrowed even while the spec is refused. */
const rangesOf = ({ cluster }: Home) =>
  cluster.spec.access?.public?.allowedCidrs.filter((range) => Cidr.parse(range)) ?? []

const link = (home: Home, loadBalancer: string | undefined): Task => {
  const accounts = home.cluster.spec.access?.privateLink?.allowedAccounts
  if (!accounts) return Effect.zipRight(withdrawPrivateLink(home), report(home, "privateLink", undefined))
  if (!loadBalancer) return Effect.void
  return Effect.flatMap(ensurePrivateLink(home, loadBalancer, accounts), (found) => report(home, "privateLink", found))
}

const openPrivate = (scene: Scene, ca: string) =>
  Effect.gen(function* () {
    const { cluster, owner, site, run } = scene
    const exposed = yield* expose(scene, "private", [site.network.spec.cidr])
    yield* report(scene, "private", exposed.address)
    yield* publishConnection(scene, { ...exposed.address, ca })
    const { id, hostname } = yield* findLoadBalancer(scene, exposed)
    yield* report(scene, "private", { loadBalancer: id })

    const name = Effect.gen(function* () {
      const record = {
        zone: site.network.status.privateZone?.id ?? "",
        name: dnsNameOf(owner, site.owner),
        target: hostname,
      }
      yield* (yield* Cloud).ensure(owner, (yield* scene.account).dnsRecord(record), run)
      yield* report(scene, "private", { dnsName: record.name })
    })
    const isLinkNew = cluster.spec.access?.privateLink && !cluster.status.endpoints?.privateLink
    yield* independently(run, [name, isLinkNew ? link(scene, id) : Effect.void])
  })

const openPublic = (scene: Scene, ranges: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const exposed = yield* expose(scene, "public", ranges)
    yield* report(scene, "public", exposed.address)
    yield* report(scene, "public", { loadBalancer: (yield* findLoadBalancer(scene, exposed)).id })
  })

/** The ways in, and the connection Secret. Root has no password at first, so none is opened until it has one. */
export const openEndpoints = (scene: Scene, tidb: TidbCluster | undefined, ca: string): Task => {
  if (!hasPassword(tidb)) return new Waiting({ reason: "Converging", message: "Waiting for root's password to be set" })
  const ranges = rangesOf(scene)
  return Effect.zipRight(
    admitClients(scene, ranges),
    independently(scene.run, [openPrivate(scene, ca), ranges.length > 0 ? openPublic(scene, ranges) : Effect.void]),
  )
}

const limitPublic = (scene: Scene) =>
  Effect.gen(function* () {
    const ranges = rangesOf(scene)
    if (yield* admitsClients(scene)) yield* admitClients(scene, ranges)
    if (ranges.length === 0) yield* Effect.zipRight(conceal(scene, "public"), report(scene, "public", undefined))
  })

/** Holds the ways in that are open to what the spec allows. It needs nothing else about the Cluster to be well. */
export const limitEndpoints = (home: Home): Task =>
  Effect.suspend(() => {
    const isLinked = home.cluster.status.endpoints?.privateLink !== undefined
    const loadBalancer = isLinked ? home.run.status().endpoints?.private?.loadBalancer : undefined
    return independently(home.run, [Effect.flatMap(sceneOf(home), limitPublic), link(home, loadBalancer)])
  })
