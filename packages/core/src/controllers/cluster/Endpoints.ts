import { Effect } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { Cloud } from "../../ports/Cloud.js"
import { Waiting } from "../../runtime/Outcome.js"
import { independently } from "../Conventions.js"
import { findLoadBalancer } from "./cloud/LoadBalancers.js"
import { ensurePrivateLink } from "./cloud/PrivateLink.js"
import type { TidbCluster } from "./Kinds.js"
import { dnsNameOf, type Reach, serviceHostOf } from "./Layout.js"
import { admitClients, privateRanges } from "./Namespace.js"
import { type CloudScene, type Home, isInCloud, type Scene, type Task } from "./Scene.js"
import { expose } from "./Services.js"
import { publishConnection } from "./secrets/Connection.js"
import { hasPassword } from "./secrets/Password.js"

type Endpoints = NonNullable<Cluster["status"]["endpoints"]>

/** Lays fields over one endpoint in the status, or removes it. */
export const reportEndpoint = <Name extends keyof Endpoints>(
  { run }: Home,
  name: Name,
  fields: Partial<Endpoints[Name]> | undefined,
): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { endpoints } = run.status()
    if (!fields && !endpoints?.[name]) return Effect.void
    return run.report({ endpoints: { ...endpoints, [name]: fields && { ...endpoints?.[name], ...fields } } })
  })

const balance = (scene: CloudScene, reach: Reach, ranges: ReadonlyArray<string>) =>
  expose(scene, reach, { type: "LoadBalancer", annotations: scene.dialect.loadBalancer(reach), ranges })

const openPrivate = Effect.fnUntraced(function* (scene: CloudScene, ca: string) {
  const { cluster, owner, site, run } = scene
  const exposed = yield* balance(scene, "private", yield* privateRanges(scene))
  yield* reportEndpoint(scene, "private", exposed.address)
  yield* publishConnection(scene, { ...exposed.address, ca })
  const { id, address } = yield* findLoadBalancer(scene, exposed)
  yield* reportEndpoint(scene, "private", { loadBalancer: id })

  const name = Effect.gen(function* () {
    const record = {
      zone: site.network.status.privateZone?.id ?? "",
      name: dnsNameOf(owner, site.owner),
      target: address,
    }
    yield* (yield* Cloud).ensure(owner, (yield* scene.account).dnsRecord(record), run)
    yield* reportEndpoint(scene, "private", { dnsName: record.name })
  })
  const accounts = cluster.spec.access?.privateLink?.allowedAccounts
  const link =
    accounts &&
    Effect.flatMap(ensurePrivateLink(scene, id, accounts), (found) => reportEndpoint(scene, "privateLink", found))
  yield* independently(run, [name, link ?? Effect.void])
})

const openPublic = Effect.fnUntraced(function* (scene: CloudScene, ranges: ReadonlyArray<string>) {
  const exposed = yield* balance(scene, "public", ranges)
  yield* reportEndpoint(scene, "public", exposed.address)
  yield* reportEndpoint(scene, "public", { loadBalancer: (yield* findLoadBalancer(scene, exposed)).id })
})

/** On an existing cluster there is one Service, of the kind that the Network asks for. */
const openService = Effect.fnUntraced(function* (scene: Scene, ca: string) {
  const { serviceType: type = "ClusterIP", serviceAnnotations: annotations } = scene.site.network.spec.existing ?? {}
  const { address } = yield* expose(scene, "private", { type, annotations })
  yield* publishConnection(scene, { ...address, ca })
  yield* reportEndpoint(scene, "private", { ...address, dnsName: serviceHostOf(scene.owner) })
})

/** The ways in, and the connection Secret. Root has no password at first, so none is opened until it has one. */
export const openEndpoints = (scene: Scene, tidb: TidbCluster | undefined, ca: string): Task => {
  if (!hasPassword(tidb)) return new Waiting({ reason: "Converging", message: "Waiting for root's password to be set" })
  const ranges = scene.cluster.spec.access?.public?.allowedCidrs ?? []
  return Effect.zipRight(
    admitClients(scene, ranges),
    isInCloud(scene)
      ? independently(scene.run, [openPrivate(scene, ca), ranges.length > 0 ? openPublic(scene, ranges) : Effect.void])
      : openService(scene, ca),
  )
}
