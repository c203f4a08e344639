import { annotations, Cluster, Controller, Controllers, Json, Kube } from "@infra/core"
import { World } from "@infra/core/testing"
import { ChaosExperiment } from "@infra/operations"
import { Effect } from "effect"
import { apply } from "../../../core/test/support/Jobs.js"
import { applyCluster, metadata, plane } from "../../../core/test/support/Running.js"
import { make } from "../../src/chaos/Controller.js"
import { kinds } from "../../src/chaos/Mesh.js"
import { database } from "./Probes.js"

export const controller = make()
export const controllers = [...Controllers.all, controller]

/** `mood` is `willing`, `absent` (it does nothing), `failing` (it injects nothing) or `stuck` (nor does it let go). */
export const mesh = World.state("Chaos Mesh", () => ({ mood: "willing", injected: [] }))

const reconcile = (kind, state, found) => (chaos, run) =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const { deletionTimestamp, finalizers, annotations = {}, name } = chaos.metadata
    if (state.mood === "absent") return yield* run.recheck("1 minute")
    const isInjected = chaos.status?.experiment.containerRecords[0].phase === "Injected"
    if (deletionTimestamp) {
      if (state.mood === "stuck" && annotations["chaos-mesh.chaos-mesh.org/cleanFinalizer"] !== "forced") return
      yield* kube.patch(kind, chaos, { metadata: { finalizers: [] } })
      if (isInjected) found.faults--
      return
    }
    if (finalizers) return
    const record =
      state.mood === "willing"
        ? { phase: "Injected", injectedCount: 1 }
        : { phase: "Not Injected/Wait", injectedCount: 0, events: [{ type: "Failed", message: "toda did not start" }] }
    const containerRecords = Array.from({ length: Number(chaos.spec.value) }, (_, i) => ({
      id: `db/pod-${i}`,
      ...record,
    }))
    yield* kube.patch(kind, chaos, {
      metadata: { finalizers: ["chaos-mesh/records"] },
      status: { experiment: { containerRecords } },
    })
    if (state.mood !== "willing") return
    state.injected.push(Json.digest(name))
    found.faults++
  })

/** Runs a stand-in for Chaos Mesh in the quickstart's data plane. */
export const startMesh = Effect.gen(function* () {
  const [state, found] = [yield* mesh, yield* database]
  const all = Object.values(kinds).map((kind) => Controller.plain(kind, { reconcile: reconcile(kind, state, found) }))
  yield* Effect.forkScoped(Effect.provideService(Controller.run(all), Kube, yield* plane))
})

export const chaosObjects = Effect.flatMap(plane, (client) =>
  Effect.map(
    Effect.forEach(Object.values(kinds), (kind) => client.live.list(kind)),
    (all) => all.flat(),
  ),
)

export const allow = (value = "true") =>
  Effect.flatMap(World, (world) =>
    world.patch(Cluster, metadata, { metadata: { annotations: { [annotations.allowChaos]: value } } }),
  )

export const optedIn = (world) => Effect.zipRight(applyCluster({})(world), allow())

export const experiment = (spec = {}, name = "trial") =>
  apply(ChaosExperiment, name, {
    clusterName: "orders",
    component: "tikv",
    fault: { podFailure: {} },
    duration: "1m",
    ...spec,
  })
