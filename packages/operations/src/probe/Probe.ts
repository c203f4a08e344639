import { DatabaseError, type DatabaseInstance } from "@infra/core"
import { type Component, isDatabaseAtFault, Layout, Pods, StatusApi, Target, withDeadline } from "@infra/core/internal"
import { Context, Duration, Effect, Schema } from "effect"
import * as Pd from "./Pd.js"
import { blind, type Finding, type Reading, up } from "./Reading.js"
import * as Sql from "./Sql.js"

interface Manner {
  /** Who probes. Two that have the same name must not probe one cluster at once. */
  readonly prober: string
  /** For each answer. */
  readonly timeout: Duration.DurationInput
}

interface ProbePort {
  /** Makes all checks at once. What goes wrong is in the reading. */
  readonly read: (target: Target.Target, manner: Manner) => Effect.Effect<Reading, never, Target.Services>
  /** Since when each of a component's pods has been ready, of those that are. */
  readonly readySince: (target: Target.Target, component: Component) => Target.Task<ReadonlyArray<number>>
  /** How many copies TiKV keeps of each Region. */
  readonly copiesOf: (target: Target.Target) => Target.Task<number>
}

const askPd = <A, I>(instance: DatabaseInstance, path: string, schema: Schema.Schema<A, I>, patience?: Sql.Patience) =>
  StatusApi.call(instance, "pd", "GET", `/pd/api/v1/${path}`, patience).pipe(
    Effect.flatMap(Schema.decode(Schema.parseJson(schema))),
    Effect.catchTag("ParseError", () => new DatabaseError({ message: `PD's answer to ${path} cannot be read` })),
  )

const findingOf = (error: Error): Finding => ({
  state: isDatabaseAtFault(error) ? "Down" : "Unknown",
  problem: error.message.slice(0, 500),
})

const readWith = (target: Target.Target, instance: DatabaseInstance, { prober, timeout }: Manner) => {
  const patience: Sql.Patience = `${Duration.toSeconds(timeout)} seconds`
  // The patience begins when the tunnel is open. This ends a wait for the data plane.
  const timed = (check: Target.Task<Finding>) =>
    Effect.catchAll(withDeadline(check, Duration.times(timeout, 3)), (error) => Effect.succeed(findingOf(error))).pipe(
      Effect.timed,
      Effect.map(([took, finding]) => ({ ...finding, seconds: Duration.toSeconds(took) })),
    )
  const stores = Effect.match(askPd(instance, "stores", Pd.Stores, patience), {
    onSuccess: Pd.ofStores,
    // That is PD's fault, and no news of TiKV.
    onFailure: (error): Finding => ({ ...findingOf(error), state: "Unknown" }),
  })
  return Effect.all(
    {
      pd: timed(Effect.map(askPd(instance, "health", Pd.Members, patience), Pd.ofMembers)),
      tikv: timed(stores),
      tidb: timed(Effect.as(StatusApi.call(instance, "tidb", "GET", "/status", patience), up)),
      sql: timed(Sql.check(target, instance, { prober, patience })),
    },
    { concurrency: "unbounded" },
  )
}

const throughTunnel: ProbePort = {
  read: (target, manner) =>
    Effect.matchEffect(withDeadline(Target.instanceOf(target), manner.timeout), {
      onSuccess: (instance) => readWith(target, instance, manner),
      onFailure: ({ message }) => Effect.succeed(blind(message)),
    }),
  readySince: ({ plane, namespace }, component) =>
    Effect.map(plane.live.list(Pods.Pod, { namespace, labels: Layout.podLabelsOf(component) }), (pods) =>
      pods.flatMap((pod) => Pods.readySince(pod) ?? []),
    ),
  copiesOf: (target) =>
    Effect.flatMap(Target.instanceOf(target), (instance) => askPd(instance, "config/replicate", Pd.Replication)).pipe(
      Effect.map((config) => config["max-replicas"]),
    ),
}

/** How a running Cluster is asked how it is. Without a layer, it is asked through its data plane's tunnel. */
export class Probe extends Context.Reference<Probe>()("@infra/operations/Probe", {
  defaultValue: (): ProbePort => throughTunnel,
}) {}
