/** One `tidb-server`, from standby to its exit. */

import { Clock, Deferred, Effect, type Scope } from "effect"
import type { Store } from "../keyspaces/Stores.js"
import type { SandboxError } from "../SandboxError.js"
import * as Clients from "../shoot/Clients.js"
import type { Process } from "../shoot/Process.js"
import * as Life from "./Life.js"
import type { Options } from "./Options.js"
import * as Relay from "./Relay.js"
import * as StatusPort from "./StatusPort.js"

/** On a TiDB pod that is not to finish starting on its keyspace, for as long as the annotation is there. */
const holdAnnotation = "sandbox.infra/hold-start"

/** What TiDB needs of its keyspace. */
export interface Storage extends Relay.Target, Pick<Store, "busyPorts" | "certify"> {}

type Attach<R> = (keyspace: string) => Effect.Effect<Storage, SandboxError, R>

interface Serving {
  readonly relay: Relay.Relay
  readonly closeListener: Effect.Effect<void>
  readonly busyPorts: Effect.Effect<ReadonlyArray<number>>
}

const start = <R>(process: Process, options: Options, life: Life.Life, attach: Attach<R>) =>
  Effect.gen(function* () {
    const { host, port, security, standby } = options
    while ((yield* process.annotations)[holdAnnotation] !== undefined) yield* Effect.sleep("100 millis")
    const paths = { cert: security["ssl-cert"], key: security["ssl-key"] }
    const { cert, key } = (yield* Clients.credentialAt(process, paths)) ?? {}
    const storage = yield* attach(life.keyspace)
    if (cert && key) yield* storage.certify({ cert, key })
    const relay = Relay.make(options["proxy-protocol"], storage)
    if (!standby["standby-mode"]) {
      life.relay = relay
      yield* StatusPort.serve(process, options, life)
    }
    const { close } = yield* process.accept(`${host}:${port}`, relay.server)
    life.relay = relay
    yield* process.print(
      `[INFO] ["server is running MySQL protocol"] [addr=${host}:${port}] [keyspaceName=${life.keyspace}]`,
    )
    return { relay, closeListener: close, busyPorts: Effect.orElseSucceed(storage.busyPorts, () => []) }
  })

/** Sleeping connections do not keep it awake. */
const untilIdle = Effect.fnUntraced(function* ({ relay, busyPorts }: Serving, seconds: number) {
  let [commands, since] = [relay.commands(), yield* Clock.currentTimeMillis]
  for (;;) {
    yield* Effect.sleep(Math.min(seconds, 10) * 1000)
    const now = yield* Clock.currentTimeMillis
    if (relay.commands() !== commands) [commands, since] = [relay.commands(), now]
    else if (now - since >= seconds * 1000 && !relay.hasAny(yield* busyPorts)) return
  }
})

const shutDown = Effect.fnUntraced(function* ({ relay, closeListener, busyPorts }: Serving, waitSeconds: number) {
  yield* Effect.sleep(waitSeconds * 1000)
  yield* closeListener
  const drain = Effect.gen(function* () {
    while (relay.connections() > 0) {
      relay.keepOnly(yield* busyPorts)
      // InnoDB lists transactions anew only when nobody has asked for 100 ms.
      yield* Effect.sleep("250 millis")
    }
  })
  yield* Effect.ignore(Effect.timeout(drain, "15 seconds"))
})

/** Gives the exit code. */
export const run = <R>(
  process: Process,
  options: Options,
  attach: Attach<R>,
): Effect.Effect<number, SandboxError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const isStandby = options.standby["standby-mode"]
    const life = yield* Life.make(isStandby ? "" : options["keyspace-name"], options.standby["max-idle-seconds"])
    if (isStandby) {
      yield* StatusPort.serve(process, options, life)
      // The reply to a call that ends the process must get out first.
      yield* Effect.addFinalizer(() => Effect.sleep("100 millis"))
      yield* process.print('[INFO] ["tidb-server is now running as standby, waiting for activation..."]')
    }
    const starting = Effect.zipRight(isStandby ? life.activated : Effect.void, start(process, options, life, attach))
    const live = Effect.gen(function* () {
      const serving = yield* starting.pipe(
        Effect.tapError((error) => Deferred.fail(life.started, error)),
        Effect.raceFirst(Effect.as(process.terminated, undefined)),
      )
      if (!serving) return Life.terminated
      yield* Deferred.succeed(life.started, undefined)
      const idle = isStandby && life.maxIdleSeconds ? untilIdle(serving, life.maxIdleSeconds) : Effect.never
      if (yield* Effect.race(Effect.as(idle, true), Effect.as(process.terminated, false))) {
        return yield* Effect.as(process.print('[INFO] ["connection idle for too long, exiting"]'), 0)
      }
      life.isStopping = true
      return yield* Effect.as(shutDown(serving, options["graceful-wait-before-shutdown"]), 0)
    })
    return yield* Effect.raceFirst(live, life.exit)
  })
