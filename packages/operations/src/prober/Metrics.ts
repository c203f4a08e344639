import { Cluster, conditionOf, Kube, type Metrics } from "@infra/core"
import { Collector, Instruments } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import * as Labels from "../Labels.js"
import { checks } from "../probe/Reading.js"
import * as Health from "./Health.js"
import type { Patient, Patients, Recorder } from "./Patients.js"

const results = { Up: "success", Degraded: "degraded", Down: "failure", Unknown: "unknown" } as const

const gauges = (patients: Patients) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const each = <Label extends string>(samples: (patient: Patient) => ReadonlyArray<Collector.Sample<Label>>) =>
      Effect.sync(() => [...patients.values()].flatMap(samples))
    yield* Collector.gauge(
      {
        name: "infra_probe_success",
        help: "Whether a check found all well at the last probe. Absent if it could not be made.",
        labelNames: [...Labels.names, "check"],
      },
      each(({ ref, reading }) =>
        checks.flatMap((check) =>
          !reading || reading[check].state === "Unknown"
            ? []
            : [[{ ...Labels.of(ref), check }, Number(reading[check].state === "Up")] as const],
        ),
      ),
    )
    yield* Collector.gauge(
      { name: "infra_probe_query_seconds", help: "The last probe's write and read.", labelNames: Labels.names },
      each(({ ref, reading }) =>
        reading?.sql.querySeconds === undefined ? [] : [[Labels.of(ref), reading.sql.querySeconds]],
      ),
    )
    yield* Collector.gauge(
      {
        name: "infra_cluster_health",
        help: "1 for what a Cluster's Healthy condition says.",
        labelNames: [...Labels.names, "status", "reason"],
      },
      Effect.map(Collector.cached(kube.list(Cluster)), (clusters = []) =>
        clusters.flatMap(({ metadata, status }) => {
          const found = conditionOf(status, Health.type)
          return found ? [[{ ...Labels.of(metadata), status: found.status, reason: found.reason }, 1] as const] : []
        }),
      ),
    )
  })

export const make = (patients: Patients): Effect.Effect<Recorder, never, Kube | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    yield* gauges(patients)
    const total = yield* Instruments.counter({
      name: "infra_probe_checks_total",
      help: "Checks of all Clusters, by result.",
      labelNames: ["check", "result"],
    })
    const duration = yield* Instruments.histogram({
      name: "infra_probe_check_duration_seconds",
      help: "How long a check took, its tunnel included.",
      labelNames: ["check"],
    })
    const sql = yield* Instruments.counter({
      name: "infra_probe_sql_total",
      help: "SQL checks that reached a Cluster. The share of successes is its availability.",
      labelNames: [...Labels.names, "result"],
    })
    const outcomes = [results.Up, results.Down]
    return {
      observe: ({ ref }, reading) => {
        for (const check of checks) {
          const { state, seconds } = reading[check]
          total.inc({ check, result: results[state] })
          if (state !== "Unknown") duration.observe({ check }, seconds)
        }
        // Both series are there from the start, or a rate would miss the first failure.
        for (const result of outcomes)
          sql.inc({ ...Labels.of(ref), result }, Number(result === results[reading.sql.state]))
      },
      forget: ({ ref }) => {
        for (const result of outcomes) sql.remove({ ...Labels.of(ref), result })
      },
    }
  })
