import { randomUUID } from "node:crypto"
import { Account, Kube, type Metrics, Rbac, Secret } from "@infra/core"
import { Collector as Gauges, Instruments, Jobs } from "@infra/core/internal"
import { Clock, Deferred, Effect, type Scope } from "effect"
import { TiDBPool } from "../api/TiDBPool.js"
import { Refusal } from "../grpc/Refusal.js"
import * as Home from "../pools/Home.js"
import { type AuditRecord, dayOf, filesOf, folderOf, type Line, lineOf } from "./Files.js"

export const permissions: ReadonlyArray<Rbac.Permission> = [...Home.permissions, Rbac.read(Account), Rbac.read(Secret)]

export interface Collector {
  /**
   * Succeeds once the records are in the bucket, or at once if their pool keeps none. They are kept, and tried again,
   * even if the caller leaves. `now` does not wait for the next rotation.
   */
  readonly submit: (
    pool: string,
    records: ReadonlyArray<AuditRecord>,
    when: "now" | "later",
  ) => Effect.Effect<void, Error>
}

export const none: Collector = { submit: () => Effect.void }

interface Batch {
  readonly pool: string
  readonly lines: ReadonlyArray<Line>
  readonly bytes: number
  readonly stored: Deferred.Deferred<void>
}

export const maxBytes = 32 * 2 ** 20

/** A gateway has only a few requests open, so one that is nearly full must not wait for the rotation. */
const urgentBytes = 128 * 1024

const full = new Refusal({ code: "RESOURCE_EXHAUSTED", message: "the audit buffer is full; try again later" })

const write = (pool: string, batches: ReadonlyArray<Batch>) =>
  Effect.gen(function* () {
    const [home, now] = [yield* Home.homeNamed(pool), yield* Clock.currentTimeMillis]
    const files = filesOf(
      batches.flatMap(({ lines }) => lines),
      now,
      randomUUID().slice(0, 8),
    )
    yield* (yield* Jobs.storeOf(home.target.site)).put(folderOf(home, dayOf(now)), files)
  })

/** Writes what it holds every `rotationMillis`, and once more as its scope closes. */
export const make = (rotationMillis: number): Effect.Effect<Collector, never, Home.Services | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const [kube, isUrgent] = [yield* Kube, yield* Effect.makeLatch()]
    const held = new Set<Batch>()
    const heldBytes = (only?: string) =>
      [...held].reduce((sum, { pool, bytes }) => sum + (pool === (only ?? pool) ? bytes : 0), 0)
    const counted = yield* Instruments.counter({
      name: "infra_serverless_audit_records_total",
      help: "Audit records that were stored, or refused for lack of room.",
      labelNames: ["pool", "result"],
    })
    yield* Gauges.gauge(
      { name: "infra_serverless_audit_buffer_bytes", help: "Audit records that are not stored yet.", labelNames: [] },
      Effect.sync(() => [[{}, heldBytes()]]),
    )
    const isKept = (name: string) => Effect.map(kube.get(TiDBPool, { name }), (pool) => pool?.spec.audit !== undefined)

    const flush = Effect.suspend(() =>
      Effect.forEach(new Set([...held].map(({ pool }) => pool)), (pool) =>
        Effect.gen(function* () {
          const batches = [...held].filter((batch) => batch.pool === pool)
          const result = (yield* isKept(pool))
            ? yield* Effect.as(Effect.timeout(write(pool, batches), "1 minute"), "Stored")
            : "Unwanted"
          for (const batch of batches) {
            held.delete(batch)
            counted.inc({ pool, result }, batch.lines.length)
            yield* Deferred.succeed(batch.stored, undefined)
          }
        }).pipe(
          Effect.catchAll(({ message }) =>
            Effect.logWarning(`Could not store the audit records of TiDBPool ${pool}: ${message}`),
          ),
        ),
      ),
    )
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.timeout(Effect.interruptible(flush), "5 seconds")))
    const turn = Effect.all([
      Effect.race(isUrgent.await, Effect.sleep(rotationMillis)),
      isUrgent.close,
      flush,
      Effect.sleep("250 millis"),
    ])
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(turn)))

    return {
      submit: Effect.fnUntraced(function* (pool, records, when) {
        if (records.length === 0 || !(yield* isKept(pool))) return
        const lines = records.map(lineOf)
        const batch = {
          pool,
          lines,
          bytes: lines.reduce((sum, { text }) => sum + text.length, 0),
          stored: yield* Deferred.make<void>(),
        }
        const total = heldBytes() + batch.bytes
        // A pool takes no more than it leaves, so one whose bucket is away cannot shut out the others.
        if (heldBytes(pool) + batch.bytes > maxBytes - total) {
          counted.inc({ pool, result: "Refused" }, lines.length)
          return yield* full
        }
        held.add(batch)
        if (when === "now" || batch.bytes > urgentBytes || total > maxBytes / 4) yield* isUrgent.open
        yield* Deferred.await(batch.stored)
      }),
    }
  })
