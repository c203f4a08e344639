import { Kube, type Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import { Keyspace } from "../api/Keyspace.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { isActive } from "../fleet/policies/Policy.js"
import type { Ledger } from "../Ledger.js"

type Samples<Label extends string> = ReadonlyArray<readonly [Readonly<Record<Label, string>>, number]>

/** Publishes the state of each pool, as the leader last saw it, until the scope closes. */
export const publish = ({
  histories,
  pools,
  backlogs,
}: Ledger): Effect.Effect<void, never, Kube | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const gaugeOf = <Label extends string>(
      name: string,
      help: string,
      labelNames: ReadonlyArray<Label>,
      read: (pool: TiDBPool) => Effect.Effect<Samples<Label>>,
    ) => {
      const ofPool = (pool: TiDBPool) =>
        Effect.map(read(pool), (samples) =>
          samples.map(([labels, value]) => [{ ...labels, pool: pool.metadata.name }, value] as const),
        )
      const all = Effect.flatMap(Collector.cached(kube.list(TiDBPool)), (pools = []) => Effect.forEach(pools, ofPool))
      return Collector.gauge<Label | "pool">(
        { name, help, labelNames: ["pool", ...labelNames] },
        Effect.map(all, (samples) => samples.flat()),
      )
    }
    const gauge = <const Label extends string = never>(
      name: string,
      help: string,
      labelNames: ReadonlyArray<Label>,
      read: (pool: TiDBPool) => Samples<Label>,
    ) => gaugeOf(name, help, labelNames, (pool) => Effect.sync(() => read(pool)))
    const one = (value: number | boolean | undefined) => (value === undefined ? [] : [[{}, Number(value)] as const])
    const keyspacesOf = ({ metadata }: TiDBPool) =>
      Effect.map(Collector.cached(kube.list(Keyspace, { where: { "spec.pool": metadata.name } })), (all = []) => all)
    const lookOf = ({ metadata }: TiDBPool) => pools.get(metadata.name)
    const podsOf = (pool: TiDBPool) => lookOf(pool)?.fleet.pods ?? []

    yield* gaugeOf("infra_serverless_keyspaces", "Keyspaces, by stage.", ["stage"], (pool) =>
      Effect.map(keyspacesOf(pool), (all) => all.map(({ spec: { stage } }) => [{ stage }, 1])),
    )
    yield* gaugeOf<never>("infra_serverless_awake_tenants", "Tenants that have a TiDB pod.", [], (pool) =>
      Effect.map(keyspacesOf(pool), (all) => one(all.filter(({ metadata }) => histories.has(metadata.name)).length)),
    )
    yield* gauge("infra_serverless_pods", "TiDB pods, by state.", ["state"], (pool) =>
      podsOf(pool).map(({ state }) => [{ state }, 1]),
    )
    yield* gauge("infra_serverless_moving_pods", "Pods that are being replaced, by the reason.", ["reason"], (pool) =>
      podsOf(pool).flatMap(({ departure }) => (departure ? [[{ reason: departure.reason }, 1]] : [])),
    )
    yield* gauge("infra_serverless_nodes", "Nodes, by state.", ["state"], (pool) =>
      [...(lookOf(pool)?.fleet.standings.values() ?? [])].map(({ node: { state } }) => [{ state }, 1]),
    )
    yield* gauge("infra_serverless_machines_wanted", "What the node scaler asks for.", [], ({ status }) =>
      one(status.machines),
    )
    yield* gauge("infra_serverless_recovery_stopped", "Whether too many nodes look dead to act.", [], ({ status }) =>
      one(status.recoveryStopped === true),
    )
    yield* gauge(
      "infra_serverless_work_waiting",
      "Tenants whose background work is due, and waits for a place.",
      [],
      ({ metadata }) => one(backlogs.get(metadata.name)?.tenants),
    )
    yield* gauge(
      "infra_serverless_work_overdue_seconds",
      "How long the first of those has waited.",
      [],
      ({ metadata }) => one(backlogs.get(metadata.name)?.seconds),
    )
    yield* gauge("tidbupgrader_pods", "Pods that serve, by revision.", ["revision"], (pool) =>
      podsOf(pool)
        .filter(isActive)
        .map(({ revision }) => [{ revision }, 1]),
    )
    yield* gauge("tidbupgrader_outdated_pods", "Those that are not of the pool's revision.", [], (pool) =>
      one(podsOf(pool).filter((pod) => isActive(pod) && pod.revision !== pool.status.revision).length),
    )
    yield* gauge("tidbupgrader_failed_pods", "Pods of a new revision that have failed.", [], (pool) =>
      one(podsOf(pool).filter(({ state }) => state === "failed").length),
    )
    yield* gauge("tidbupgrader_halted", "Whether failed pods have halted the upgrade.", [], ({ status }) =>
      one(status.haltedRevision !== undefined),
    )
    yield* gauge("tidbupgrader_paused", "Whether an operator has paused it.", [], ({ spec }) =>
      one(spec.upgradePaused === true),
    )
  })
