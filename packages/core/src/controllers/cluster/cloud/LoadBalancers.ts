import { Clock, type Duration, Effect } from "effect"
import { contains, equals } from "../../../kube/Json.js"
import { isNewer, timestamp } from "../../../kube/Meta.js"
import { Cloud } from "../../../ports/Cloud.js"
import type { LoadBalancer } from "../../../ports/CloudAccount.js"
import { explain } from "../../../ports/Provision.js"
import { KubeEvent } from "../../../runtime/Events.js"
import { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { Service } from "../Kinds.js"
import { metadataOf, namespaceOf, podLabelsOf, type Reach, serviceNameOf, sqlPort } from "../Layout.js"
import type { Scene, Task } from "../Scene.js"

// We make the Service, and the data plane's cloud controller makes the load balancer.

export interface Exposed {
  readonly reach: Reach
  readonly service: Service
  readonly address: { readonly host: string; readonly port: number }
}

/** The cloud controller looks at the cloud again only when the Service changes. */
const nudged = "cloud.pingcap.com/resync"
const nudgeMillis = 60_000

const awaited = (message: string, recheck?: Duration.DurationInput) =>
  new Waiting({ reason: "EndpointPending", message, recheck })

const whileDeleting = ({ cluster }: Scene, reach: Reach) =>
  reach === "private" && cluster.spec.access?.privateLink && cluster.status.endpoints?.privateLink
    ? new Stalled({
        reason: "EndpointHeld",
        message:
          "Somebody deleted the private Service, and its load balancer cannot go while the endpoint service uses it. To have both made again, remove spec.access.privateLink for a moment; consumers must then connect anew",
      })
    : awaited(`Waiting for the old ${reach} Service to go`)

/** Why a Service has no address is in its Events, which a tenant can't read. */
const unaddressed = ({ owner, plane, dialect }: Scene, reach: Reach, { metadata }: Service) =>
  Effect.gen(function* () {
    const where = { "regarding.uid": metadata.uid, reason: "SyncLoadBalancerFailed" }
    const events = yield* plane.live.list(KubeEvent, { namespace: namespaceOf(owner), where })
    const [latest] = events.toSorted((a, b) =>
      isNewer(a.metadata.resourceVersion, b.metadata.resourceVersion) ? -1 : 1,
    )
    const refusal = latest?.note && dialect.refusalIn(latest.note)
    const why = latest?.note ? `: ${latest.note.split("\n")[0]?.slice(0, 400)}` : ""
    return yield* Effect.fail(
      refusal ? explain(refusal) : awaited(`Waiting for the ${reach} load balancer${why}`, "15 seconds"),
    )
  })

/** A Service with the SQL port alone, open to these ranges, of which there must be one: none would mean all. */
export const expose = (scene: Scene, reach: Reach, ranges: ReadonlyArray<string>): Task<Exposed> =>
  Effect.gen(function* () {
    const { cluster, owner, plane, dialect, run } = scene
    const metadata = { ...metadataOf(owner, serviceNameOf(reach)), annotations: dialect.loadBalancer(reach) }
    const spec = {
      type: "LoadBalancer",
      selector: podLabelsOf("tidb"),
      ports: [{ name: "mysql", protocol: "TCP", port: sqlPort, targetPort: sqlPort }],
      loadBalancerSourceRanges: ranges.toSorted(),
      // Otherwise a node would put its own address in place of the client's, which the NetworkPolicy must see.
      externalTrafficPolicy: reach === "public" ? "Local" : "Cluster",
    }
    const existing = yield* plane.get(Service, metadata)
    if (existing?.metadata.deletionTimestamp) return yield* Effect.fail(whileDeleting(scene, reach))
    // A merge patch, because applying would leave a port that somebody else has added.
    const service = !existing
      ? yield* plane.create(Service, { metadata, spec })
      : contains(existing, { metadata, spec })
        ? existing
        : yield* plane.patch(Service, existing, { metadata, spec })
    if (service !== existing && cluster.status.endpoints?.[reach]) {
      yield* run.event({
        reason: "EndpointUpdated",
        message: `Had to ${existing ? "change" : "replace"} the ${reach} Service`,
      })
    }
    const ingress = service.status?.loadBalancer?.ingress?.[0]
    const host = ingress?.hostname || ingress?.ip
    return host ? { reach, service, address: { host, port: sqlPort } } : yield* unaddressed(scene, reach, service)
  })

/** Succeeds when the Service is gone, which its finalizer allows only after the load balancer. */
export const conceal = ({ owner, plane }: Scene, reach: Reach): Task =>
  Effect.gen(function* () {
    const service = yield* plane.get(Service, metadataOf(owner, serviceNameOf(reach)))
    if (!service) return
    yield* plane.delete(Service, service)
    return yield* awaited(`Waiting for the ${reach} load balancer to go`)
  })

const repair = ({ cluster, plane, run }: Scene, { reach, service }: Exposed, found: LoadBalancer | undefined) =>
  Effect.gen(function* () {
    const tell = (message: string) => run.event({ type: "Warning", reason: "Repaired", message })
    const now = yield* Clock.currentTimeMillis
    // That can't be changed on a load balancer that exists.
    if (found && found.public !== (reach === "public")) {
      yield* plane.delete(Service, service)
      return yield* tell(`The load balancer ${found.id} was not ${reach}, so it is being replaced`)
    }
    const known = cluster.status.endpoints?.[reach]?.loadBalancer
    if (!known || now < Date.parse(service.metadata.annotations?.[nudged] ?? "") + nudgeMillis) return
    yield* plane.patch(Service, service, { metadata: { annotations: { [nudged]: timestamp(now) } } })
    yield* tell(
      `The load balancer ${known} ${found ? "has the wrong listeners" : "is gone"}, so its controller was asked to make it again`,
    )
  })

/** The Service's load balancer, by the cloud's own word. */
export const findLoadBalancer = (scene: Scene, exposed: Exposed): Task<LoadBalancer> =>
  Effect.gen(function* () {
    const { owner, region, run } = scene
    const { reach, service, address } = exposed
    const { name, uid } = service.metadata
    const find = Effect.gen(function* () {
      const found = yield* (yield* scene.account).findLoadBalancer({
        region,
        service: { namespace: namespaceOf(owner), name, uid },
      })
      if (found && equals(found.ports, [sqlPort]) && found.public === (reach === "public")) return found
      yield* repair(scene, exposed, found)
      return yield* awaited(`Waiting for the ${reach} load balancer to show in the cloud`, "5 seconds")
    })
    return yield* (yield* Cloud).inspect(owner, { purpose: `${reach}-load-balancer`, about: [uid, address] }, find, run)
  })
