import { type Json, Kind } from "@infra/core"
import { Layout, maybe, millisOf } from "@infra/core/internal"
import { Schema } from "effect"
import type { ChaosExperiment } from "./ChaosExperiment.js"

// An experiment in Chaos Mesh's terms.

const Event = Schema.Struct({ type: Schema.String, message: maybe(Schema.String) })

const Target = Schema.Struct({
  id: Schema.String,
  phase: Schema.String,
  injectedCount: Schema.Int,
  events: maybe(Schema.Array(Event)),
})

const schema = Schema.Struct({
  spec: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
  status: maybe(Schema.Struct({ experiment: maybe(Schema.Struct({ containerRecords: maybe(Schema.Array(Target)) })) })),
})

const kindOf = (kind: string) =>
  Kind.make({
    apiVersion: "chaos-mesh.org/v1alpha1",
    kind,
    plural: kind.toLowerCase(),
    statusSubresource: false,
    schema,
  })

type ChaosKind = ReturnType<typeof kindOf>
export type Chaos = Kind.Type<ChaosKind>

export const kinds: Readonly<Record<"pod" | "network" | "io" | "stress" | "time", ChaosKind>> = {
  pod: kindOf("PodChaos"),
  network: kindOf("NetworkChaos"),
  io: kindOf("IOChaos"),
  stress: kindOf("StressChaos"),
  time: kindOf("TimeChaos"),
}

export const finalizer = "chaos-mesh/records"
export const forcedRelease = { "chaos-mesh.chaos-mesh.org/cleanFinalizer": "forced" } as const

/** How long Chaos Mesh has to put a fault in place. */
export const injectionMillis = 60_000

/** Where TiDB Operator mounts the data. With a wrong path, the object could never be deleted. */
const volumePaths = { pd: "/var/lib/pd", tikv: "/var/lib/tikv", tiflash: "/data0", tidb: undefined }

const errnos = { EIO: 5, ENOSPC: 28 }

const goDuration = (text: string) => `${Math.round(millisOf(text))}ms`

type Spec = ChaosExperiment["spec"]

/** The kind, and the fields that only it has. */
export const faultOf = ({ fault, component }: Spec): readonly [ChaosKind, Json.JsonObject] => {
  const { podFailure, delay, loss, partition, io, stress, clock } = fault
  // The first container, which is the default, may be one that tails a log.
  const containerNames = [component]
  if (podFailure) return [kinds.pod, { action: "pod-failure" }]
  if (delay) {
    const [latency, jitter] = [delay.latency, delay.jitter ?? "0s"].map(goDuration)
    return [kinds.network, { action: "delay", delay: { latency, jitter } }]
  }
  if (loss) return [kinds.network, { action: "loss", loss: { loss: `${loss.percent}` } }]
  if (partition) return [kinds.network, { action: "partition", direction: "both" }]
  if (io) {
    const effect = io.error
      ? { action: "fault", errno: errnos[io.error] }
      : { action: "latency", delay: goDuration(io.latency ?? "0s") }
    return [kinds.io, { ...effect, volumePath: volumePaths[component], percent: io.percent, containerNames }]
  }
  if (stress) {
    const cpu = stress.cores && { workers: stress.cores, load: 100 }
    const memory = stress.memoryPercent && { workers: 1, size: `${stress.memoryPercent}%` }
    return [kinds.stress, { stressors: { cpu, memory }, containerNames }]
  }
  return clock ? [kinds.time, { timeOffset: clock.offset, containerNames }] : [kinds.pod, { action: "pod-kill" }]
}

export const specOf = (spec: Spec, namespace: string): Json.JsonObject => ({
  ...faultOf(spec)[1],
  mode: "fixed",
  value: `${spec.pods}`,
  // Without the phase, a finished job's pod could be chosen, and would never take the fault.
  selector: {
    namespaces: [namespace],
    labelSelectors: Layout.podLabelsOf(spec.component),
    podPhaseSelectors: ["Running"],
  },
  // We lift it ourselves. This ends it if we are down.
  duration: `${Math.ceil((millisOf(spec.duration) + injectionMillis) / 1000)}s`,
})

export interface Standing {
  readonly pods: ReadonlyArray<string>
  /** How many of them have had the fault, and how many have it now. */
  readonly reached: number
  readonly holding: number
  /** Chaos Mesh's last error. */
  readonly problem: string | undefined
}

/** From the records alone: the conditions trail them, and `AllRecovered` also holds when nothing was injected. */
export const standingOf = ({ status }: Chaos): Standing => {
  const records = status?.experiment?.containerRecords ?? []
  const failures = records.flatMap(({ events }) => events?.slice(-1) ?? []).filter(({ type }) => type === "Failed")
  return {
    pods: records.map(({ id }) => id.split("/")[1] ?? id).sort(),
    reached: records.filter(({ injectedCount }) => injectedCount > 0).length,
    holding: records.filter(({ phase }) => phase === "Injected").length,
    problem: failures.at(-1)?.message?.slice(0, 500),
  }
}
