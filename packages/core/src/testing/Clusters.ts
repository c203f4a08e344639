import { Effect, type Scope } from "effect"
import { Kube, type KubeClient } from "../kube/Kube.js"
import * as MemoryApi from "./MemoryApi.js"
import { CurrentProcess } from "./Process.js"
import type { Simulation } from "./Simulation.js"
import { simulationOf, type World } from "./World.js"

export const clientOf = (simulation: Simulation, name: string): Effect.Effect<KubeClient, never, Scope.Scope> =>
  Effect.flatMap(CurrentProcess, ({ connect }) => {
    const server = simulation.server(name)
    return connect ? connect(server) : Kube.make(MemoryApi.make(server), { cluster: name })
  })

/**
 * A client of another cluster in memory, which is made on first use. In a layer given to `world.start` it belongs to
 * that process, and its writes are side effects; in a test's own code it is the user's.
 */
export const cluster = (name: string): Effect.Effect<KubeClient, never, World | Scope.Scope> =>
  Effect.flatMap(simulationOf, (simulation) => clientOf(simulation, name))
