import type { Duplex } from "node:stream"
import { text } from "node:stream/consumers"
import { DatabaseError, Kube } from "@infra/core"
import { addressOf, messageOf, Pods, StatusApi, Target } from "@infra/core/internal"
import { Context, Effect, FiberMap, Schedule, type Scope } from "effect"
import { labels } from "../api/Common.js"
import { TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import * as Pod from "./Pod.js"

// Opening a tunnel and TLS through it takes five round trips to the data plane. That is done before a client waits.

interface LinesPort {
  /** An open connection to the pod's status port, if there is one. It ends with the scope. */
  readonly take: (pod: Pod.TidbPod) => Effect.Effect<Duplex | undefined, never, Scope.Scope>
}

export class Lines extends Context.Reference<Lines>()("@infra/serverless/Lines", {
  defaultValue: (): LinesPort => ({ take: () => Effect.succeed(undefined) }),
}) {}

const mostPerPool = 32

/** A load balancer may forget a silent connection after a minute, and tell nobody. */
const life = "30 seconds"

/** It asks one thing, since Go's server waits for a connection that has not, when TiDB leaves standby. */
const open = ({ target }: Home.Home, { metadata }: Pod.TidbPod) =>
  Effect.gen(function* () {
    const instance = yield* Target.instanceOf(target)
    const { host } = addressOf(instance, { component: "tidb" })
    const tunnel = yield* target.plane.api.portForward(metadata, StatusApi.ports.tidb)
    const line = StatusApi.secure(instance, tunnel, host)
    const drop = () => line.destroy()
    line.on("error", drop).on("end", drop)
    const request = { method: "GET", host, path: "/tidb-pool/status", headers: { connection: "keep-alive" } }
    yield* Effect.tryPromise({
      try: () => StatusApi.stream(instance, line, request).then(text),
      catch: (cause) => new DatabaseError({ message: messageOf(cause) }),
    })
    return line
  })

const untilClosed = (line: Duplex) =>
  Effect.async<void>((resume) => {
    if (line.destroyed) resume(Effect.void)
    else line.once("close", () => resume(Effect.void))
  })

/** Keeps a connection to each warm pod, until the scope closes. */
export const make: Effect.Effect<LinesPort, never, Home.Services | Scope.Scope> = Effect.gen(function* () {
  const [idle, holders] = [new Map<string, Duplex>(), yield* FiberMap.make<string>()]

  const hold = (home: Home.Home, pod: Pod.TidbPod) =>
    Effect.gen(function* () {
      const line = yield* Effect.timeout(open(home, pod), "10 seconds")
      idle.set(pod.metadata.uid, line)
      yield* Effect.race(untilClosed(line), Effect.sleep(life))
      const isTaken = !idle.delete(pod.metadata.uid)
      if (isTaken) yield* untilClosed(line)
    }).pipe(
      Effect.scoped,
      // A wake then opens its own tunnel.
      Effect.catchAll((error) =>
        Effect.zipRight(
          Effect.logInfo(`No connection to the warm pod ${pod.metadata.name}: ${messageOf(error)}`),
          Effect.sleep(life),
        ),
      ),
    )

  const tend = (pool: TiDBPool) =>
    Effect.gen(function* () {
      if (pool.spec.standby === 0 || !(yield* Home.isTended(pool))) return
      const home = yield* Home.homeOf(pool, pool.metadata.name)
      const warm = (yield* Pod.allIn(home, { [labels.state]: "standby" })).filter(Pods.isReady)
      for (const pod of warm.slice(0, mostPerPool))
        yield* FiberMap.run(holders, pod.metadata.uid, hold(home, pod), { onlyIfMissing: true })
    }).pipe(Effect.timeout("5 seconds"), Effect.ignore)

  yield* Effect.flatMap(Kube, (kube) => kube.list(TiDBPool)).pipe(
    Effect.flatMap(Effect.forEach(tend, { concurrency: 8 })),
    Effect.ignore,
    Effect.catchAllDefect((defect) => Effect.logError("Could not keep connections to warm pods", defect)),
    Effect.repeat(Schedule.spaced("1 second")),
    Effect.interruptible,
    Effect.forkScoped,
  )

  const remove = ({ metadata: { uid } }: Pod.TidbPod) => {
    const line = idle.get(uid)
    idle.delete(uid)
    return line?.destroyed ? undefined : line
  }
  return {
    take: (pod) =>
      Effect.acquireRelease(
        Effect.sync(() => remove(pod)),
        (line) => Effect.sync(() => line?.destroy()),
      ),
  }
})
