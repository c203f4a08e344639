import { it } from "@effect/vitest"
import { explore } from "@infra/core/testing"
import { ChaosExperiment } from "@infra/operations"
import { Effect } from "effect"
import { expect } from "vitest"
import { stateOf } from "../../core/test/support/Jobs.js"
import { chaosObjects, controller, controllers, experiment, mesh, optedIn, startMesh } from "./support/Chaos.js"
import { database, layerWith, set } from "./support/Probes.js"

/** An experiment that is made anew is another, and has another name in Chaos Mesh. */
const nothingTwiceOrLeft = Effect.gen(function* () {
  const { injected } = yield* mesh
  expect(injected).toEqual([...new Set(injected)])
  expect([yield* chaosObjects, (yield* database).faults]).toEqual([[], 0])
})

const survives = (name, whileFaulty, spec, ending) =>
  it.live(`${name} survives a fault at every side effect`, () =>
    explore({
      name,
      controllers,
      focus: [controller],
      layer: layerWith(),
      alongside: () => startMesh,
      quiet: "1 minute",
      given: (world) => Effect.all([optedIn(world), mesh, set({ whileFaulty })]),
      when: () => experiment(spec),
      subject: { kind: ChaosExperiment, name: "trial" },
      // How many probes there are depends on when the crash came.
      ignore: /probes|availability|secondsToRecover|injected/,
      expect: () =>
        Effect.gen(function* () {
          expect(yield* stateOf(ChaosExperiment, "trial")).toBe(ending)
          yield* nothingTwiceOrLeft
          expect((yield* mesh).injected).not.toEqual([])
        }),
      expectDeleted: () => nothingTwiceOrLeft,
    }),
  )

survives("a pod kill", {}, { fault: { podKill: {} }, duration: "90s", probeInterval: "30s" }, "Succeeded Ready")

survives("an abort", { sql: "Down" }, { duration: "1h", abortWhen: { failedProbes: 1 } }, "Failed ProbesFailed")
