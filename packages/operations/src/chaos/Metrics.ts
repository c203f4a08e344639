import { Kube, type Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import * as Labels from "../Labels.js"
import { ChaosExperiment } from "./ChaosExperiment.js"
import * as Fault from "./Fault.js"

/** All of these are read from the experiments' status. `object_name` is the Cluster's, to join with its probes. */
export const publish: Effect.Effect<void, never, Kube | Metrics | Scope.Scope> = Effect.flatMap(Kube, (kube) => {
  const gauge = (name: string, help: string, read: (experiment: ChaosExperiment) => number | undefined) =>
    Collector.gauge(
      {
        name: `infra_chaos_${name}`,
        help,
        labelNames: [...Labels.names, "experiment", "component", "fault", "verdict"],
      },
      Effect.map(Collector.cached(kube.list(ChaosExperiment)), (all = []) =>
        all.flatMap((experiment) => {
          const { metadata, spec, status } = experiment
          const labels = {
            ...Labels.of({ namespace: metadata.namespace, name: spec.clusterName }),
            experiment: metadata.name,
            component: spec.component,
            fault: Fault.nameOf(spec.fault),
            verdict: status.verdict ?? "",
          }
          const value = read(experiment)
          return value === undefined ? [] : [[labels, value] as const]
        }),
      ),
    )
  const isStuck = ({ status }: ChaosExperiment) => status.conditions?.some(({ reason }) => reason === "RecoveryStuck")
  return Effect.all(
    [
      gauge("active", "1 from the launch of its fault to its verdict.", ({ status }) =>
        Number(status.launchedAt !== undefined && !status.completedAt),
      ),
      gauge("stuck", "1 for an experiment whose fault is not being lifted.", (one) => (isStuck(one) ? 1 : undefined)),
      gauge("availability_ratio", "The share of its SQL probes that passed.", ({ status: { availability } }) =>
        availability === undefined ? undefined : availability / 100,
      ),
      gauge("recovery_seconds", "How long its Cluster took to recover.", ({ status }) => status.secondsToRecover),
    ],
    { discard: true },
  )
})
