import { it } from "@effect/vitest"
import { Controller } from "@infra/core"
import { Monitor } from "@infra/core/internal"
import { World } from "@infra/core/testing"
import { Effect, TestClock } from "effect"
import { expect } from "vitest"
import * as Workers from "../src/runtime/Workers.js"
import { Gadget } from "./support/KubeContract.js"

const nothing = () => {}

it.scoped("a new leader takes what is awaited first, then changes, and last what it saw its leader finish", () =>
  Effect.gen(function* () {
    const world = yield* World
    const resize = (name, size) => world.apply(Gadget, { metadata: { name }, spec: { size } })
    const [names, runs] = [[], []]
    const apply = ({ metadata }) =>
      Effect.zipRight(Effect.sleep("1 second"), Effect.succeed(void names.push(metadata.name)))
    const finished = ({ priority, waitedSeconds }) => runs.push(`${priority} ${waitedSeconds}`)
    const monitor = { loop: () => ({ ready: nothing, delayed: nothing, stopped: nothing, finished }) }
    const work = yield* Controller.warm([Controller.make(Gadget, { apply, concurrency: 1 })]).pipe(
      Effect.provideService(Monitor, monitor),
    )

    const leader = yield* world.start([Controller.make(Gadget, { apply: () => Effect.void })])
    yield* Effect.forEach(["a", "b", "c", "d"], (name) => Effect.zipRight(resize(name, 1), world.settle()))
    yield* leader.stop
    yield* Effect.zipRight(resize("d", 2), TestClock.adjust("15 seconds"))

    yield* Effect.zipRight(Effect.forkScoped(work), TestClock.adjust("500 millis"))
    yield* Effect.zipRight(resize("c", 2), TestClock.adjust("10 seconds"))
    expect(names).toEqual(["d", "c", "a", "b"])
    expect(runs).toEqual(["normal 0", "normal 0.5", "low 2", "low 3"])
  }).pipe(Effect.provide(World.layer)),
)

it.live("a long queue of reconciles that never wait leaves the event loop its turns", () =>
  Effect.gen(function* () {
    let [turns, runs] = [0, 0]
    const seen = new Set()
    const done = yield* Effect.makeLatch()
    // Each run takes longer than a slice, so they cannot all share a turn, however fast the machine is.
    const reconcile = Effect.sync(() => {
      seen.add(turns)
      setImmediate(() => turns++)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 12)
      if (++runs === 5) done.unsafeOpen()
      return { outcome: { _tag: "Succeeded" }, gone: true }
    })
    const workers = yield* Workers.make("busy", { concurrency: 1 }, () => reconcile)
    yield* Effect.raceFirst(workers.run(Effect.succeed(["a", "b", "c", "d", "e"])), done.await)
    expect(seen.size).toBeGreaterThanOrEqual(3)
  }).pipe(Effect.scoped),
)
