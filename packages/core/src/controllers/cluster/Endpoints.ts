import { Effect } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { Cloud } from "../../ports/Cloud.js"
import { Waiting } from "../../runtime/Outcome.js"
import { independently } from "../Conventions.js"
import { conceal, expose, findLoadBalancer } from "./cloud/LoadBalancers.js"
import { ensurePrivateLink, withdrawPrivateLink } from "./cloud/PrivateLink.js"
import type { TidbCluster } from "./Kinds.js"
import { dnsNameOf } from "./Layout.js"
import { admitClients } from "./Namespace.js"
import type { Scene, Task } from "./Scene.js"
import { publishConnection } from "./secrets/Connection.js"
import { hasPassword } from "./secrets/Password.js"

type Endpoints = NonNullable<Cluster["status"]["endpoints"]>

const report = <Name extends keyof Endpoints>(
  { run }: Scene,
  name: Name,
  fields: Partial<Endpoints[Name]> | undefined,
) =>
  Effect.suspend(() => {
    const { endpoints } = run.status()
    if (!fields && !endpoints?.[name]) return Effect.void
    return run.report({ endpoints: { ...endpoints, [name]: fields && { ...endpoints?.[name], ...fields } } })
  })

const openPrivate = (scene: Scene, ca: string) =>
  Effect.gen(function* () {
    const { cluster, owner, site, run } = scene
    yield* admitClients(scene)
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
    const accounts = cluster.spec.access?.privateLink?.allowedAccounts
    const link =
      accounts && Effect.flatMap(ensurePrivateLink(scene, id, accounts), (found) => report(scene, "privateLink", found))
    yield* independently(run, [name, link ?? Effect.void])
  })

const openPublic = (scene: Scene, ranges: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const exposed = yield* expose(scene, "public", ranges)
    yield* report(scene, "public", exposed.address)
    yield* report(scene, "public", { loadBalancer: (yield* findLoadBalancer(scene, exposed)).id })
  })

/** The ways in, and the connection Secret. Root has no password at first, so none is opened until it has one. */
export const ensureEndpoints = (scene: Scene, tidb: TidbCluster | undefined, ca: string): Task => {
  const { access } = scene.cluster.spec
  const unguarded = new Waiting({ reason: "Converging", message: "Waiting for root's password to be set" })
  const guarded = (open: Task): Task => (hasPassword(tidb) ? open : unguarded)
  const ranges = access?.public?.allowedCidrs ?? []
  return independently(scene.run, [
    access?.privateLink
      ? Effect.void
      : Effect.zipRight(withdrawPrivateLink(scene), report(scene, "privateLink", undefined)),
    guarded(openPrivate(scene, ca)),
    ranges.length > 0
      ? guarded(openPublic(scene, ranges))
      : Effect.zipRight(conceal(scene, "public"), report(scene, "public", undefined)),
  ])
}
