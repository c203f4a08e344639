import { type Duration, Effect } from "effect"
import { isNew } from "../../kube/Draft.js"
import { contains, type JsonObject } from "../../kube/Json.js"
import { type DraftMeta, isNewer, type StringMap } from "../../kube/Meta.js"
import { notYetKnown } from "../../kube/Rehearsal.js"
import { explain } from "../../ports/Provision.js"
import { KubeEvent } from "../../runtime/Events.js"
import { Stalled, Waiting } from "../../runtime/Outcome.js"
import { Service } from "./Kinds.js"
import { metadataOf, podLabelsOf, type Reach, serviceHostOf, serviceNameOf, sqlPort } from "./Layout.js"
import type { Scene, Task } from "./Scene.js"

// We make the Service, and the data plane's cloud controller makes the load balancer.

export interface Door {
  readonly type: "LoadBalancer" | "ClusterIP"
  readonly annotations: StringMap | undefined
  /** Whom it is open to. Absent or empty, that is everybody. */
  readonly ranges?: ReadonlyArray<string>
}

export interface Exposed {
  readonly reach: Reach
  readonly service: Service
  readonly address: { readonly host: string; readonly port: number }
}

/** Unless it is Local, a node puts its own address in place of the client's, which the NetworkPolicy must see. */
const policies = { public: "Local", private: "Cluster" } as const

export const awaited = (message: string, recheck?: Duration.DurationInput): Waiting =>
  new Waiting({ reason: "EndpointPending", message, recheck })

const whileDeleting = ({ cluster }: Scene, reach: Reach) =>
  reach === "private" && cluster.spec.access?.privateLink && cluster.status.endpoints?.privateLink
    ? new Stalled({
        reason: "EndpointHeld",
        message:
          "Somebody deleted the private Service, and its load balancer cannot go while the endpoint service uses it. To have both made again, remove spec.access.privateLink for a moment; consumers must then connect anew",
      })
    : awaited(`Waiting for the old ${reach} Service to go`)

type Ground = Pick<Scene, "plane" | "dialect">

/** Where its load balancer is. Why it has none is in its Events, which a tenant can't read. */
export const addressOf = ({ plane, dialect }: Ground, service: Service, what: string): Task<string> =>
  Effect.gen(function* () {
    const { metadata, status } = service
    const ingress = isNew(service) ? { hostname: notYetKnown } : status?.loadBalancer?.ingress?.[0]
    const host = ingress?.hostname || ingress?.ip
    if (host) return host
    const where = { "regarding.uid": metadata.uid, reason: "SyncLoadBalancerFailed" }
    const events = yield* plane.live.list(KubeEvent, { namespace: metadata.namespace, where })
    const [latest] = events.toSorted((a, b) =>
      isNewer(a.metadata.resourceVersion, b.metadata.resourceVersion) ? -1 : 1,
    )
    const refusal = latest?.note && dialect?.refusalIn(latest.note)
    const why = latest?.note ? `: ${latest.note.split("\n")[0]?.slice(0, 400)}` : ""
    return yield* Effect.fail(
      refusal ? explain(refusal) : awaited(`Waiting for the ${what} load balancer${why}`, "15 seconds"),
    )
  })

/** By a merge patch, because applying would leave a port that somebody else has added. */
export const store = (
  { plane }: Ground,
  existing: Service | undefined,
  { metadata: { annotations, ...rest }, spec }: { readonly metadata: DraftMeta; readonly spec: JsonObject },
): Task<Service> => {
  // The server drops an empty map, which would then look missing on every run.
  const draft = { metadata: Object.keys(annotations ?? {}).length > 0 ? { ...rest, annotations } : rest, spec }
  if (!existing) return plane.create(Service, draft)
  return contains(existing, draft) ? Effect.succeed(existing) : plane.patch(Service, existing, draft)
}

/** A Service with the SQL port alone. */
export const expose: (scene: Scene, reach: Reach, door: Door) => Task<Exposed> = Effect.fnUntraced(function* (
  scene,
  reach,
  { type, annotations, ranges },
) {
  const { cluster, owner, plane, run } = scene
  const metadata = { ...metadataOf(owner, serviceNameOf(reach)), annotations }
  const spec = {
    type,
    selector: podLabelsOf("tidb"),
    ports: [{ name: "mysql", protocol: "TCP", port: sqlPort, targetPort: sqlPort }],
    loadBalancerSourceRanges: ranges?.toSorted(),
    externalTrafficPolicy: type === "ClusterIP" ? undefined : policies[reach],
  }
  const existing = yield* plane.get(Service, metadata)
  if (existing?.metadata.deletionTimestamp) return yield* Effect.fail(whileDeleting(scene, reach))
  const service = yield* store(scene, existing, { metadata, spec })
  if (service !== existing && cluster.status.endpoints?.[reach]) {
    yield* run.event({
      reason: "EndpointUpdated",
      message: `Had to ${existing ? "change" : "replace"} the ${reach} Service`,
    })
  }
  const host = type === "ClusterIP" ? serviceHostOf(owner) : yield* addressOf(scene, service, reach)
  return { reach, service, address: { host, port: sqlPort } }
})

/** Succeeds when the Service is gone, which its finalizer allows only after the load balancer. */
export const conceal: (scene: Scene, reach: Reach) => Task = Effect.fnUntraced(function* ({ owner, plane }, reach) {
  const service = yield* plane.get(Service, metadataOf(owner, serviceNameOf(reach)))
  if (!service) return
  yield* plane.delete(Service, service)
  return yield* awaited(`Waiting for the ${reach} load balancer to go`)
})
