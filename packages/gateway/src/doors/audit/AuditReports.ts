import { randomBytes } from "node:crypto"
import { Context, type Duration, Effect, FiberSet, Layer } from "effect"
import { Monitor } from "../Monitor.js"
import { type AuditRecord, Routes, RoutesError } from "../Routes.js"
import { StartError } from "../StartError.js"
import { Backlog } from "./Backlog.js"

export interface Options {
  /** Of the records that are not yet acknowledged. Beyond it the oldest are dropped. Default: 8 MiB. */
  readonly bufferBytes?: number | undefined
  /** How long the last records may take once the scope closes. Default: 70 seconds. */
  readonly flushTimeout?: Duration.DurationInput | undefined
}

interface Service {
  readonly add: (tenant: string, fields: object) => void
}

/** The manager answers when the records are in object storage, which can take a minute. */
export const reportMillis = 90_000

const maxInFlight = 4
/** The other places are kept for full requests and for the last ones, since each is taken for so long. */
const maxPartialInFlight = 2
const maxBackoffMillis = 30_000

const make = ({ bufferBytes = 8 << 20, flushTimeout = "70 seconds" }: Options) =>
  Effect.gen(function* () {
    const [{ report }, { droppedRecords, connections }, clock] = [yield* Routes, yield* Monitor, yield* Effect.clock]
    if (!report) return yield* new StartError({ message: "these Routes take no audit records" })
    const fork = yield* FiberSet.makeRuntime()
    const [backlog, nonce] = [new Backlog(bufferBytes), randomBytes(12).toString("base64url")]
    let [count, inFlight, failures, retryAt] = [0, 0, 0, 0]

    const backOff = ({ message }: RoutesError) =>
      Effect.suspend(() => {
        const now = clock.unsafeCurrentTimeMillis()
        // Requests that fail together count once.
        if (now < retryAt) return Effect.void
        retryAt = now + Math.min(1000 * 2 ** failures++, maxBackoffMillis)
        return failures === 1
          ? Effect.logWarning(`Cannot report audit records, so they are kept: ${message}`)
          : Effect.void
      })

    const send = (batch: ReadonlyArray<AuditRecord>) =>
      Effect.suspend(() => report(batch)).pipe(
        Effect.timeoutFail({ duration: reportMillis, onTimeout: () => new RoutesError({ message: "no answer" }) }),
        Effect.catchAllDefect((defect) => new RoutesError({ message: String(defect) })),
        Effect.tapError(backOff),
        Effect.isSuccess,
        Effect.tap((isStored) => {
          if (isStored) failures = 0
          backlog.settle(batch, isStored)
          inFlight--
        }),
        Effect.interruptible,
      )

    const dispatch = (maxPartial: number) =>
      Effect.sync(() => {
        if (clock.unsafeCurrentTimeMillis() < retryAt) return
        while (inFlight < (backlog.hasFullBatch ? maxInFlight : maxPartial)) {
          const batch = backlog.take()
          if (batch.length === 0) return
          inFlight++
          fork(send(batch))
        }
      })

    // A door's last connections may report their end a moment after its drain.
    const isFlushed = Effect.map(
      Effect.promise(() => connections.get()),
      ({ values }) => backlog.count === 0 && values.every(({ value }) => value === 0),
    )
    const flush = Effect.gen(function* () {
      retryAt = 0
      failures = 0
      const all = Effect.gen(function* () {
        while (!(yield* isFlushed)) yield* Effect.zipRight(dispatch(maxInFlight), Effect.sleep("100 millis"))
      })
      // A finalizer cannot be interrupted, and neither could its timeout, so the wait has a fiber of its own.
      yield* yield* Effect.forkDaemon(Effect.interruptible(Effect.timeoutOption(all, flushTimeout)))
      if (backlog.count > 0) yield* Effect.logWarning(`${backlog.count} audit records were not acknowledged in time`)
    })
    yield* Effect.addFinalizer(() => flush)
    yield* dispatch(maxPartialInFlight).pipe(
      Effect.delay(1000),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped,
    )

    const add: Service["add"] = (tenant, fields) => {
      const time = new Date(clock.unsafeCurrentTimeMillis()).toISOString()
      droppedRecords.inc(backlog.add({ id: `${nonce}-${++count}`, tenant, time, json: JSON.stringify(fields) }))
    }
    return { add }
  })

/** Sends the connection audit log to `Routes.report`, each record at least once. Doors use it if it is provided. */
export class AuditReports extends Context.Tag("@infra/gateway/AuditReports")<AuditReports, Service>() {
  static readonly layer = (options: Options = {}): Layer.Layer<AuditReports, StartError, Routes | Monitor> =>
    Layer.scoped(AuditReports, make(options))
}
