import { isConflict, Kube, Rbac } from "@infra/core"
import { timestamp } from "@infra/core/internal"
import { Clock, Effect, Record as Records, Schema } from "effect"
import { isGivenUp, Keyspace } from "../api/Keyspace.js"
import { ServerlessCluster } from "../api/Tenant.js"
import { type Method, type Methods, method } from "../grpc/Method.js"
import { isSuspended } from "../tenants/Find.js"

// TiDB's external-workload protocol. Each call adds to or takes from the tasks in its Keyspace's status, and the schedule
// does the rest. A task is a reason to wake the tenant, whose own TiDB knows what there is to do.

export const permissions: ReadonlyArray<Rbac.Permission> = [
  Rbac.read(Keyspace),
  Rbac.read(ServerlessCluster),
  Rbac.allow(Keyspace, ["patch"], "status"),
]

type Tasks = Readonly<Record<string, string>>

/** With so many, the tenant is woken anyway. */
const maxTasks = 64

const Header = Schema.Struct({ keyspaceName: Schema.String.pipe(Schema.pattern(/^[-\w]{1,64}$/)) })

/** 64 bits, as text. A field that is zero is not sent. */
const Id = Schema.optionalWith(Schema.String, { default: () => "0" })

const failure = (type: "UNKNOWN" | "PAUSED", message: string) => ({ error: { type, message } })

const editing = <A, I>(
  fields: Schema.Schema<A, I>,
  edit: (request: A, tasks: Tasks, now: number) => Tasks,
): Method<Kube> =>
  method(Schema.extend(Schema.Struct({ header: Header }), fields), (request) =>
    Effect.gen(function* () {
      const [kube, name] = [yield* Kube, request.header.keyspaceName]
      const keyspace = yield* kube.live.get(Keyspace, { name })
      if (!keyspace?.spec.claim) return failure("UNKNOWN", `no tenant has the keyspace ${name}`)
      if (isGivenUp(keyspace.spec.stage) || (yield* isSuspended(keyspace)))
        return failure("PAUSED", `the tenant of ${name} is deleted or suspended`)
      const before = keyspace.status.work?.tasks ?? {}
      const after = edit(request, before, yield* Clock.currentTimeMillis)
      const changes = { ...Records.map(before, () => null), ...after }
      const isChange = Object.entries(changes).some(([key, due]) => before[key] !== due)
      if (isChange && Records.size(after) <= maxTasks)
        yield* kube.patchStatus(Keyspace, keyspace, { work: { tasks: changes } })
      return {}
    }).pipe(Effect.retry({ while: isConflict, times: 5 })),
  )

/** One that is there keeps its time. */
const add = (key: string, tasks: Tasks, now: number): Tasks => ({ [key]: timestamp(now), ...tasks })

const without = (tasks: Tasks, isGone: (key: string) => boolean): Tasks =>
  Records.filter(tasks, (_, key) => !isGone(key))

/** The next round of garbage collection is due a life time after the last that was heard of, and within a year. */
const nextRound = editing(Schema.Struct({ gcLifeTime: Id }), ({ gcLifeTime }, tasks, now) => ({
  ...tasks,
  gcv2: timestamp(now + Math.min(Math.max(Number(gcLifeTime), 600), 365 * 86_400) * 1000),
}))

const Enable = { ttlJobEnable: Schema.optional(Schema.Boolean) }

const succeed: Method<never> = () => Effect.succeed({})

export const methods: Methods<Kube> = {
  Ping: succeed,
  RegisterGCV2: nextRound,
  UpdateGCLifeTime: nextRound,
  RecycleGCV2: editing(Schema.Struct({ safePoint: Id }), (_, tasks) => without(tasks, (key) => key === "gcv2")),
  RegisterGC: editing(Schema.Struct({ deletionTs: Id }), ({ deletionTs }, tasks, now) =>
    add(`gc.${deletionTs}`, tasks, now),
  ),
  RecycleGC: editing(Schema.Struct({ safePoint: Id }), ({ safePoint }, tasks) =>
    without(tasks, (key) => key.startsWith("gc.") && BigInt(key.slice(3)) <= BigInt(safePoint)),
  ),
  RegisterTTLTask: editing(Schema.Struct({ tableId: Id, ...Enable }), ({ tableId, ttlJobEnable }, tasks, now) =>
    ttlJobEnable ? add(`ttl.${tableId}`, tasks, now) : tasks,
  ),
  DeleteTTLTableInfo: editing(Schema.Struct({ tableId: Id }), ({ tableId }, tasks) =>
    without(tasks, (key) => key === `ttl.${tableId}`),
  ),
  UpdateTTLJobEnable: editing(Schema.Struct(Enable), ({ ttlJobEnable }, tasks, now) =>
    ttlJobEnable ? add("ttl.0", tasks, now) : without(tasks, (key) => key.startsWith("ttl.")),
  ),
  // A table with a TTL is due every hour, whatever has finished.
  RecycleTTLTask: succeed,
  RegisterAutoAnalyze: editing(Schema.Struct({ taskId: Id }), ({ taskId }, tasks, now) =>
    add(`analyze.${taskId}`, tasks, now),
  ),
  RecycleAutoAnalyze: editing(Schema.Struct({ taskId: Id }), ({ taskId }, tasks) =>
    without(tasks, (key) => key === `analyze.${taskId}`),
  ),
  GetBgTaskConfig: () => Effect.succeed({ workerCount: 1, autoScaleEnabled: false }),
  RegisterBgTask: editing(Schema.Struct({ globalTaskId: Id }), ({ globalTaskId }, tasks, now) =>
    add(`batch.${globalTaskId}`, tasks, now),
  ),
  RecycleBgTask: editing(Schema.Struct({ globalTaskId: Id, subTaskId: Id }), ({ globalTaskId, subTaskId }, tasks) =>
    without(tasks, (key) => subTaskId === "0" && key === `batch.${globalTaskId}`),
  ),
  // The one worker runs every subtask.
  UpdateBgTaskExecID: succeed,
  RegisterRemoteQuery: () => Effect.succeed(failure("UNKNOWN", "this controller runs no remote queries")),
}
