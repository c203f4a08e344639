import { conditionOf, Kube, Network, Owner, Stalled, secretData, secretValue, Waiting } from "@infra/core"
import {
  Conventions,
  Rules as Core,
  configOf,
  connectionRef,
  Jobs,
  notReady,
  OwnSecret,
  type Target,
} from "@infra/core/internal"
import { Effect, Redacted } from "effect"
import { Export, ServerlessImport, type TenantJob, TenantJobStatus } from "../api/Jobs.js"
import * as Rules from "../api/Rules.js"
import { type Endpoint, TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import { byAge, subjectOf } from "../tenants/Find.js"
import { awaitEnd, jobOf, refOf, removeJob, type Tool } from "./Workload.js"

// A tenant's job is a client like any other: it logs in through the gateway as the tenant's root, within its limits.

export interface Plan {
  readonly pool: TiDBPool
  readonly keyspace: string
  readonly endpoint: Endpoint
  readonly user: string
  readonly password: Redacted.Redacted
  readonly credentials: Jobs.Credentials
  readonly uri: string
}

const poolNameOf = (job: TenantJob, { pool }: TenantJobStatus) =>
  pool
    ? Effect.succeed(pool)
    : Effect.map(
        Effect.catchTag(subjectOf(job), "Waiting", () => Effect.succeed(undefined)),
        (found) => found?.pool,
      )

const findPool = (name: string | undefined) =>
  name ? Effect.flatMap(Kube, (kube) => kube.get(TiDBPool, { name })) : Effect.succeed(undefined)

/** One at a time for each ServerlessCluster and its Branches, the oldest first, so that none can fill the pool's machines. */
const awaitTurn = (job: TenantJob) =>
  Effect.gen(function* () {
    const [kube, query] = [
      yield* Kube,
      { namespace: job.metadata.namespace, where: { "spec.clusterName": job.spec.clusterName } },
    ]
    const all = [...(yield* kube.list(Export, query)), ...(yield* kube.list(ServerlessImport, query))]
    const isAhead = (other: TenantJob) =>
      other.status.startedAt || (byAge(other, job) < 0 && !conditionOf(other.status, "Stalled"))
    const other = all.find((one) => one.metadata.uid !== job.metadata.uid && Jobs.isUnfinished(one) && isAhead(one))
    if (other)
      return yield* new Waiting({ reason: "AwaitingTurn", message: `Waiting for ${other.metadata.name} to end` })
  })

const venue: Jobs.Venue<TenantJob, TenantJobStatus> = {
  findPlace: (job, status) =>
    Effect.flatMap(Effect.flatMap(poolNameOf(job, status), findPool), (pool) =>
      pool ? Home.findPlace(pool) : Effect.succeed(undefined),
    ),
  awaitTurn,
  takeTurn: () => Effect.void,
  markTurn: () => Effect.void,
  returnTurn: () => Effect.void,
}

const replaced = new Jobs.Failure({
  reason: "TenantChanged",
  message: "Its ServerlessCluster or Branch was deleted or reset before this had ended",
})

/** The tenant, while it serves the keyspace that the job began on. */
const tenantOf = ({ job, run }: Jobs.Subject<TenantJob, TenantJobStatus>) =>
  Effect.gen(function* () {
    const { keyspace: begun } = run.status()
    const found = yield* Effect.catchTag(subjectOf(job), "Waiting", (waiting) =>
      Effect.fail(begun ? replaced : waiting),
    )
    const { keyspace, binding } = found.tenant.status
    if (begun && begun !== keyspace) return yield* replaced
    return keyspace && binding ? { ...found, keyspace } : yield* notReady(found.kind, found.tenant)
  })

const admit = (subject: Jobs.Subject<TenantJob, TenantJobStatus>, { site }: Target.Place): Jobs.Attempt<Plan> =>
  Effect.gen(function* () {
    const [kube, { job }] = [yield* Kube, subject]
    const { namespace } = job.metadata
    const { field, uri, secret } = Rules.storageOf(job.spec)
    const keepers = Core.dataImport.keepersAmong(yield* kube.list(Network, Core.dataImport.namingBucketOf(uri)))
    yield* Conventions.refuse([
      ...Rules.checkJob(job),
      ...Core.dataImport.checkReach(field, uri, { cloud: site.type.spec.cloud, keepers, namespace }),
    ])
    const location = Jobs.Location.parse(uri)
    if (typeof location === "string")
      return yield* new Stalled({ reason: "InvalidSpec", message: `${field}: ${location}` })
    const credentials = yield* Jobs.credentialsOf(namespace, secret, location.scheme)

    const { kind, tenant, keyspace, pool: name } = yield* tenantOf(subject)
    const [pool, connection] = [yield* findPool(name), yield* kube.get(OwnSecret, connectionRef(tenant))]
    const [user, password] = ["username", "password"].map((key) => secretValue(connection, key))
    const { endpoint } = pool?.status ?? {}
    if (!pool || !endpoint || !password || user !== `${tenant.status.userPrefix}.root`)
      return yield* notReady(kind, tenant)
    return {
      pool,
      keyspace,
      endpoint,
      user,
      password: Redacted.make(password),
      credentials,
      uri: Jobs.Location.format(location),
    }
  })

const homeOf = ({ target, run }: Jobs.Scene<TenantJob, TenantJobStatus>) =>
  Effect.gen(function* () {
    const pool = yield* findPool(run.status().pool)
    const owner = pool && (yield* Owner.of(TiDBPool, pool))
    return pool && owner && { pool, owner, target, namespace: Home.namespaceOf(owner) }
  })

/** All that a job of this kind does is said by its tool. */
export const workOf = <J extends TenantJob>(
  kind: Jobs.Work<J, TenantJobStatus, Plan, Jobs.BatchJob>["kind"],
  tool: Tool<J>,
): Jobs.Work<J, TenantJobStatus, Plan, Jobs.BatchJob> => ({
  kind,
  status: TenantJobStatus,
  venue,
  admit,
  describe: ({ pool, keyspace }) => ({ pool: pool.metadata.name, keyspace }),

  launch: Effect.fnUntraced(function* (scene, plan) {
    const { job, owner, target } = scene
    const home = yield* homeOf(scene)
    if (!home) return yield* replaced
    const version = target.cluster.status.version ?? ""
    const { command, files, image } = tool.designOf(job.spec, plan, (yield* configOf(target, version)).images)
    const metadata = { ...refOf(home, owner), labels: Owner.labelsOf(owner) }
    const data = secretData({
      ...Redacted.value(plan.credentials.entries),
      ...files,
      "ca.crt": plan.endpoint.ca,
      password: Redacted.value(plan.password),
    })
    const stored = yield* target.plane.live.get(OwnSecret, metadata)
    yield* stored ? target.plane.patch(OwnSecret, stored, { data }) : target.plane.create(OwnSecret, { metadata, data })
    return yield* target.plane.create(
      Jobs.BatchJob,
      jobOf(home, owner, { image: `${image}:${version}`, command, credentials: plan.credentials }),
    )
  }),

  find: (scene, reads) =>
    Effect.flatMap(homeOf(scene), (home) =>
      home ? reads.get(Jobs.BatchJob, refOf(home, scene.owner)) : Effect.succeed(undefined),
    ),

  follow: Effect.fnUntraced(function* (scene, worker) {
    yield* tenantOf(scene)
    const failure = tool.failureOf(yield* awaitEnd(scene, worker))
    if (!failure) return
    const secrets = yield* Jobs.Br.secretsIn(scene.target.plane, {
      namespace: worker.metadata.namespace ?? "",
      name: worker.metadata.name,
    })
    return yield* new Jobs.Failure({ reason: failure.reason, message: Jobs.scrub(failure.message, secrets) })
  }),

  stop: (scene) => Effect.flatMap(homeOf(scene), (home) => (home ? removeJob(home, scene.owner) : Effect.void)),
})
