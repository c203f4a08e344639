import { DatabaseError } from "@infra/core"
import { exchange, maybe, messageOf, StatusApi, Target } from "@infra/core/internal"
import { Context, Effect, Schema } from "effect"

const Meta = Schema.Struct({
  id: Schema.Int,
  state: Schema.Literal("ENABLED", "DISABLED", "ARCHIVED", "TOMBSTONE"),
  config: maybe(Schema.Record({ key: Schema.String, value: Schema.String })),
})
export type Meta = typeof Meta.Type

/** A keyspace, and its resource group, which has the same name. */
interface Tenancy {
  readonly name: string
  readonly id: number
}

interface Rate {
  readonly requestUnitsPerSecond: number
  readonly isVip: boolean
}

type Call<A = void> = Target.Task<A>

interface PdPort {
  readonly find: (target: Target.Target, name: string) => Call<Meta | undefined>
  /** It is not idempotent, and one that fails may leave the keyspace disabled. */
  readonly create: (target: Target.Target, name: string, config: Readonly<Record<string, string>>) => Call<Meta>
  readonly setConfig: (target: Target.Target, name: string, config: Readonly<Record<string, string>>) => Call<Meta>
  readonly setState: (target: Target.Target, name: string, state: Meta["state"]) => Call<Meta>
  readonly setRate: (target: Target.Target, tenancy: Tenancy, rate: Rate) => Call
  /** The request units that PD has counted. The count can begin anew. */
  readonly consumptionOf: (target: Target.Target, name: string) => Call<number>
  readonly removeGroup: (target: Target.Target, name: string) => Call
}

const send = (target: Target.Target, method: string, path: string, body?: object) =>
  Effect.flatMap(Target.instanceOf(target), (instance) =>
    exchange(instance, {
      action: `${method} ${path}`,
      change: method !== "GET",
      component: "pd",
      port: StatusApi.ports.pd,
      // PD waits up to 30 seconds for a new keyspace's Region.
      patience: "45 seconds",
      over: (socket, host) =>
        StatusApi.send(instance, socket, { method, host, path, json: body && JSON.stringify(body) }),
      isRefusal: ({ status }) => status !== 200,
      explain: messageOf,
    }),
  )

const refusalOf = ({ status, body }: StatusApi.Answer) =>
  new DatabaseError({ message: `PD answered ${status}: ${body.trim().slice(0, 300)}` })

const done = (answer: StatusApi.Answer) => (answer.status === 200 ? Effect.void : refusalOf(answer))

const read =
  <A, I>(schema: Schema.Schema<A, I>) =>
  (answer: StatusApi.Answer): Effect.Effect<A, DatabaseError> =>
    Effect.zipRight(
      done(answer),
      Effect.mapError(Schema.decode(Schema.parseJson(schema))(answer.body), () => refusalOf(answer)),
    )

const keyspaces = "/pd/api/v2/keyspaces"
const manager = "/resource-manager/api/v1/config"

/** What is missing is a 500 like any other, in some releases. */
const isMissing = ({ status, body }: StatusApi.Answer) =>
  status === 404 || (status === 500 && /not exist|not found/i.test(body))

const Consumption = Schema.Struct({
  ru_consumption: maybe(Schema.Struct({ r_r_u: maybe(Schema.Number), w_r_u: maybe(Schema.Number) })),
})

const groupPath = (name: string) => `${manager}/group/${name}?keyspace_name=${name}`

const throughTunnel: PdPort = {
  find: (target, name) =>
    Effect.flatMap(send(target, "GET", `${keyspaces}/${name}`), (answer) =>
      answer.status === 500 && answer.body.includes("keyspace does not exist")
        ? Effect.succeed(undefined)
        : read(Meta)(answer),
    ),
  create: (target, name, config) => Effect.flatMap(send(target, "POST", keyspaces, { name, config }), read(Meta)),
  setConfig: (target, name, config) =>
    Effect.flatMap(send(target, "PATCH", `${keyspaces}/${name}/config`, { config }), read(Meta)),
  setState: (target, name, state) =>
    Effect.flatMap(send(target, "PUT", `${keyspaces}/${name}/state`, { state }), read(Meta)),
  setRate: Effect.fnUntraced(function* (target, { name, id }, { requestUnitsPerSecond: rate, isVip }) {
    const settings = { fill_rate: rate, burst_limit: rate }
    const group = {
      name,
      mode: 1,
      priority: isVip ? 16 : 8,
      keyspace_id: { value: id },
      r_u_settings: { r_u: { settings } },
    }
    const changed = yield* send(target, "PUT", `${manager}/group`, group)
    if (changed.status !== 200) yield* done(yield* send(target, "POST", `${manager}/group`, group))
    // Only this holds the accounts that a tenant makes itself, and older releases do not have it.
    const capped = yield* send(target, "POST", `${manager}/keyspace/service-limit/${name}`, { service_limit: rate })
    if (capped.status !== 404) yield* done(capped)
  }),
  consumptionOf: Effect.fnUntraced(function* (target, name) {
    // A PD without service limits knows nothing of keyspaces here, and would list every tenant's groups.
    const limit = yield* send(target, "GET", `${manager}/keyspace/service-limit/${name}`)
    const groups =
      limit.status === 404
        ? [yield* Effect.flatMap(send(target, "GET", `${groupPath(name)}&with_stats=true`), read(Consumption))]
        : yield* done(limit).pipe(
            Effect.zipRight(send(target, "GET", `${manager}/groups?keyspace_name=${name}&with_stats=true`)),
            Effect.flatMap(read(Schema.Array(Consumption))),
          )
    return Math.floor(
      groups.reduce((sum, { ru_consumption: used }) => sum + (used?.r_r_u ?? 0) + (used?.w_r_u ?? 0), 0),
    )
  }),
  removeGroup: (target, name) =>
    Effect.flatMap(send(target, "DELETE", groupPath(name)), (answer) =>
      isMissing(answer) ? Effect.void : done(answer),
    ),
}

/** A Cluster's keyspaces and resource groups. Without a layer, PD is asked through its data plane's tunnel. */
export class Pd extends Context.Reference<Pd>()("@infra/serverless/Pd", {
  defaultValue: (): PdPort => throughTunnel,
}) {}
