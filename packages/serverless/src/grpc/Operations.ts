import { annotations, isConflict, Kube, Rbac } from "@infra/core"
import { Fields } from "@infra/core/internal"
import { Effect, Schedule, Schema } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster, type Tenant } from "../api/Tenant.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { listNodes, Node } from "../fleet/Nodes.js"
import * as Pod from "../pods/Pod.js"
import * as Home from "../pools/Home.js"
import { type Method, type Methods, method, type Subject } from "./Method.js"
import { Name } from "./Objects.js"
import { Refusal } from "./Refusal.js"

/** What an operator must be granted. */
export const grant: Rbac.Permission = Rbac.allow(TiDBPool, ["update"], "operations")

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...Home.permissions,
  ...[ServerlessCluster, Branch].map(Rbac.write),
  ...[Keyspace, TiDBPool].map((kind) => Rbac.allow(kind, ["get", "patch"])),
  Rbac.allow(TiDBPool, ["patch"], "status"),
]

const pool = Fields.Name

const notFound = (what: string, { pool }: Home.Home) =>
  new Refusal({ code: "NOT_FOUND", message: `TiDBPool ${pool.metadata.name} has no ${what}` })

const raced = new Refusal({ code: "ABORTED", message: "a pod has changed meanwhile; try again" })

/** `act` gives the pods that the answer counts. */
const operation = <A extends { readonly pool: string }, I>(
  input: Schema.Schema<A, I>,
  about: (request: A) => Subject,
  act: (home: Home.Home, request: A) => Effect.Effect<ReadonlyArray<unknown>, Error, Home.Services>,
): Method<Home.Services> =>
  method(
    input,
    Effect.fnUntraced(function* (request, call) {
      yield* call.authorize(
        { verb: "update", resource: TiDBPool, subresource: "operations", namespace: "", name: request.pool },
        about(request),
      )
      const attempt = Effect.flatMap(Home.homeNamed(request.pool), (home) => act(home, request))
      const isRace = (error: Error) => isConflict(error) || error === raced
      const pods = yield* Effect.retry(
        attempt,
        Schedule.intersect(
          Schedule.intersect(Schedule.spaced("50 millis"), Schedule.recurs(5)),
          Schedule.recurWhile(isRace),
        ),
      )
      return { pods: pods.length }
    }),
  )

const findNode = (home: Home.Home, name: string) =>
  Effect.flatMap(listNodes(home), (nodes) => {
    const node = nodes.find(({ metadata }) => metadata.name === name)
    return node ? Effect.succeed(node) : notFound(`node ${name}`, home)
  })

const sharedNodes = new Refusal({
  code: "FAILED_PRECONDITION",
  message: "the pool has no nodes of its own; cordon the node with kubectl, and it is emptied all the same",
})

const cordon = (unschedulable: true | null) =>
  operation(
    Schema.Struct({ pool, node: Fields.LongName }),
    ({ node }) => ({ kind: "Node", name: node }),
    Effect.fnUntraced(function* (home, { node }) {
      // The right to operate one pool must not reach the nodes that the database itself runs on.
      if (!home.pool.spec.workers) return yield* sharedNodes
      yield* home.target.plane.patch(Node, yield* findNode(home, node), { spec: { unschedulable } })
      return (yield* Pod.allIn(home)).filter(
        ({ metadata, spec }) => spec.nodeName === node && metadata.labels?.[labels.keyspace],
      )
    }),
  )

const TenantRequest = Schema.Struct({ pool, ...Name.fields, branch: Schema.optional(Schema.Boolean) })
type TenantRequest = typeof TenantRequest.Type

const tenantIn = ({ namespace, name, branch }: TenantRequest) => ({
  kind: (branch ? Branch : ServerlessCluster).kind,
  namespace,
  name,
})

const keyspaceOf = (home: Home.Home, request: TenantRequest) =>
  Effect.gen(function* () {
    const { live } = yield* Kube
    const tenant: Tenant | undefined = yield* request.branch
      ? live.get(Branch, request)
      : live.get(ServerlessCluster, request)
    const name = tenant?.status.keyspace
    const keyspace = name ? yield* live.get(Keyspace, { name }) : undefined
    return keyspace?.spec.pool === request.pool
      ? keyspace
      : yield* notFound(`tenant ${request.namespace}/${request.name} that serves`, home)
  })

const suspend = (suspended: true | null) =>
  operation(
    TenantRequest,
    tenantIn,
    Effect.fnUntraced(function* (home, request) {
      const keyspace = yield* keyspaceOf(home, request)
      yield* (yield* Kube).patch(Keyspace, keyspace, { spec: { suspended } })
      return yield* Pod.podsOf(home, keyspace.metadata.name)
    }),
  )

const moveTenant = operation(
  Schema.Struct({ ...TenantRequest.fields, node: Schema.optional(Schema.String) }),
  tenantIn,
  Effect.fnUntraced(function* (home, { node = "", ...request }) {
    if (node) yield* findNode(home, node)
    const pods = yield* Pod.podsOf(home, (yield* keyspaceOf(home, request)).metadata.name)
    const staying = pods.filter((pod) => Pod.isIn("active")(pod) && pod.spec.nodeName !== node)
    for (const pod of staying) if (!(yield* Pod.note(home, pod, { request: node }))) return yield* raced
    return staying
  }),
)

/** The tenant's own controller does the rest, as it would for an object that was applied with this annotation. */
const recoverTenant = operation(
  Schema.Struct({ pool, keyspace: Fields.Name }),
  ({ keyspace }) => ({ kind: Keyspace.kind, name: keyspace }),
  Effect.fnUntraced(function* (home, { pool, keyspace: name }) {
    const kube = yield* Kube
    const { spec } = (yield* kube.live.get(Keyspace, { name })) ?? {}
    if (spec?.pool !== pool || !spec.claim) return yield* notFound(`keyspace ${name} that had a tenant`, home)
    if (spec.stage !== "Released" || !spec.release?.recoverable)
      return yield* new Refusal({
        code: "FAILED_PRECONDITION",
        message: `${name} is ${spec.stage}, and not the last keyspace of a deleted tenant within its grace`,
      })
    const { namespace, name: tenant, instanceId, clusterName, revision } = spec.claim
    const metadata = { namespace, name: tenant, annotations: { [annotations.instanceId]: instanceId } }
    yield* clusterName
      ? kube.create(Branch, { metadata, spec: { clusterName, resetRevision: revision } })
      : kube.create(ServerlessCluster, { metadata, spec: { pool } })
    return []
  }),
)

const pause = (upgradePaused: true | null) =>
  operation(
    Schema.Struct({ pool }),
    ({ pool }) => ({ kind: TiDBPool.kind, name: pool }),
    Effect.fnUntraced(function* (home) {
      const kube = yield* Kube
      const pool = yield* kube.patch(TiDBPool, home.pool, { spec: { upgradePaused } })
      if (!upgradePaused && pool.status.haltedRevision) {
        // They would halt it again.
        for (const pod of yield* Pod.allIn(home, { [labels.state]: "failed" })) yield* Pod.discard(home, pod)
        yield* kube.patchStatus(TiDBPool, pool, { haltedRevision: null })
      }
      return (yield* Pod.allIn(home, { [labels.state]: "active" })).filter(
        (pod) => Pod.revisionOf(pod) !== pool.status.revision,
      )
    }),
  )

export const methods: Methods<Home.Services> = {
  DrainNode: cordon(true),
  UncordonNode: cordon(null),
  SuspendTenant: suspend(true),
  ResumeTenant: suspend(null),
  MoveTenant: moveTenant,
  RecoverTenant: recoverTenant,
  PauseUpgrade: pause(true),
  ResumeUpgrade: pause(null),
}
