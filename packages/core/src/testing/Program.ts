import { Cause, Deferred, Effect, Exit, Fiber, Layer, Scope } from "effect"
import { Kube, type KubeClient } from "../kube/Kube.js"
import * as Controller from "../runtime/Controller.js"
import { Monitor } from "../runtime/Monitor.js"
import * as MemoryApi from "./MemoryApi.js"
import type { MemoryServer } from "./MemoryServer.js"
import { CurrentProcess, Process } from "./Process.js"
import type { Simulation } from "./Simulation.js"

/** Controllers that run as processes of a simulation, and are started again after each crash. */
export interface Program {
  /** Kills the process as SIGKILL would. A new one starts a second later, with new layers and empty caches. */
  readonly crash: Effect.Effect<void>
  /** Kills it for good. */
  readonly stop: Effect.Effect<void>
}

const monitorOf = (simulation: Simulation, outer: Monitor["Type"]): Monitor["Type"] => ({
  ...outer,
  loop: (state) => {
    const inner = outer.loop(state)
    simulation.loops.add(state)
    return {
      ...inner,
      finished: (run) => {
        inner.finished(run)
        const { outcome } = run
        if (outcome._tag !== "Failed") return
        simulation.note(`(${state.name} failed: ${outcome.message})`)
      },
      stopped: () => {
        inner.stopped()
        simulation.loops.delete(state)
      },
    }
  },
})

const live = <R>(
  simulation: Simulation,
  process: Process,
  controllers: ReadonlyArray<Controller.Controller<R | Kube>>,
  layer: Layer.Layer<R, unknown, Kube>,
) =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const permissions = controllers.flatMap((controller) => controller.permissions)
    const kube = yield* Kube.make(MemoryApi.make(simulation.server(), process, permissions))
    const runtime = yield* Effect.runtime()
    const clients = new Map<MemoryServer, KubeClient>()
    const connect = (server: MemoryServer) =>
      Effect.gen(function* () {
        const open = Kube.make(MemoryApi.make(server, process), { cluster: server.name })
        // The client outlives the reconcile that asked for it, so it must not inherit that one's context.
        const client = clients.get(server) ?? (yield* Effect.provide(Scope.extend(open, scope), runtime))
        if (!clients.has(server)) clients.set(server, client)
        return clients.get(server) ?? client
      })
    const monitored = Effect.flatMap(Monitor, (outer) =>
      Effect.provideService(Controller.run(controllers), Monitor, monitorOf(simulation, outer)),
    )
    return yield* (monitored as Effect.Effect<never, unknown, R | Kube>).pipe(
      Effect.provide(Layer.fresh(layer)),
      Effect.provideService(Kube, kube),
      Effect.provideService(CurrentProcess, { process, connect }),
    )
  }).pipe(Effect.scoped)

export const start = <R>(
  simulation: Simulation,
  controllers: ReadonlyArray<Controller.Controller<R | Kube>>,
  layer: Layer.Layer<R, unknown, Kube>,
): Effect.Effect<Program, never, Scope.Scope> =>
  Effect.gen(function* () {
    let process = new Process(simulation)
    const supervise = Effect.gen(function* () {
      while (!simulation.exhausted) {
        const run = live(simulation, process, controllers, layer)
        const exit = yield* Effect.exit(Effect.raceFirst(run, Deferred.await(process.crashed)))
        if (Exit.isFailure(exit)) return void simulation.defects.push(`The process failed: ${Cause.pretty(exit.cause)}`)
        // A crash in between finds nothing to kill.
        yield* Effect.sleep("1 second")
        process = new Process(simulation)
        simulation.note("(a new process starts)")
      }
    })
    const fiber = yield* Effect.forkScoped(supervise)
    const crash = Effect.sync(() => {
      simulation.activeAt = simulation.now()
      process.kill()
    })
    return { crash, stop: Effect.asVoid(Effect.zipRight(crash, Fiber.interrupt(fiber))) }
  })
