import { Effect, type Scope } from "effect"
import * as Http from "../../packages/sandbox/src/system/Http.js"
import { loopback, reservePort } from "../../packages/sandbox/src/system/Sockets.js"
import * as Child from "../harness/Child.js"
import * as Go from "../harness/Go.js"
import { type Machine, type Server, seriesIn, sum } from "../harness/Server.js"
import type { Failure } from "../harness/Suite.js"

export const workers = 16

export type Contender = Child.Command

export const ours: Contender = { ...Child.node("controller/ours.main"), name: "ours" }

export const clientNode: Contender = { ...Child.node("peers/client-node/main"), name: "clientNode" }

/** The peer as its guide has it, then with its experimental read-your-writes client. Neither, without Go. */
export const controllerRuntime: Effect.Effect<ReadonlyArray<Contender>, Failure, Machine> = Effect.map(
  Go.build("controller"),
  (program) =>
    program === undefined
      ? []
      : [
          { name: "controllerRuntime", program, args: [] },
          { name: "controllerRuntimeConsistent", program, args: ["--read-your-writes"] },
        ],
)

interface Running extends Child.Child {
  /** How many reconciles it has finished; 0 until it serves its metrics. */
  readonly reconciles: Effect.Effect<number>
  readonly successes: Effect.Effect<number>
}

export const start = (
  contender: Contender,
  server: Server,
  namespace: string,
): Effect.Effect<Running, Failure, Machine | Scope.Scope> =>
  Effect.gen(function* () {
    const metrics = `${loopback}:${yield* reservePort}`
    const flags = Object.entries({ kubeconfig: server.kubeconfig, namespace, workers, metrics })
    const args = [...contender.args, ...flags.map(([name, value]) => `--${name}=${value}`)]
    const byResult = Effect.match(Http.send(`http://${metrics}/metrics`), {
      onSuccess: ({ body }) => seriesIn(body.toString())("controller_runtime_reconcile_total"),
      onFailure: () => [],
    })
    return {
      ...(yield* Child.start({ ...contender, args })),
      reconciles: Effect.map(byResult, sum),
      successes: Effect.map(byResult, (all) => sum(all.filter(({ labels }) => labels.result === "success"))),
    }
  })
