import { hostname } from "node:os"
import { Clock, Effect, Fiber, Queue, Schedule, Schema, type Scope } from "effect"
import { WriteGuard } from "../kube/Api.js"
import { isConflict, isNotFound, type KubeError } from "../kube/Errors.js"
import { digest } from "../kube/Json.js"
import * as Kind from "../kube/Kind.js"
import { Kube } from "../kube/Kube.js"
import { microTime, type ObjectMeta, type Ref } from "../kube/Meta.js"

export const KubeEvent = Kind.make({
  apiVersion: "events.k8s.io/v1",
  kind: "Event",
  statusSubresource: false,
  schema: Schema.Struct({
    type: Schema.String,
    reason: Schema.String,
    note: Schema.optional(Schema.String),
    regarding: Schema.Struct({ kind: Schema.String, name: Schema.String, uid: Schema.optional(Schema.String) }),
    series: Schema.optional(Schema.Struct({ count: Schema.Number })),
  }),
})

export interface Event {
  /** Default: `Normal`. */
  readonly type?: "Normal" | "Warning"
  readonly reason: string
  readonly message: string
}

/** Records an Event. It never blocks or fails: when the buffer is full, the Event is dropped. */
type Recorder = (resource: Kind.Resource, about: ObjectMeta, event: Event) => Effect.Effect<void>

interface Series {
  readonly ref: Ref
  readonly body: Record<string, unknown>
  /** Of whoever recorded it, since the fiber that writes it was started before any election. */
  readonly guard: WriteGuard["Type"]
  count: number
  lastSeen: number
  sentCount: number
  sentAt: number
}

const bufferSize = 1000
/** One at a time, a busy server takes fewer Events than a controller's workers record. */
const batchSize = 64
const maxSeries = 4096
const quietMillis = 6 * 60_000
const refreshMillis = 30 * 60_000

const isTransient = (error: KubeError) =>
  error._tag === "Unreachable" || (error._tag === "ApiError" && (error.code === 429 || error.code >= 500))

/** The server's limit is in bytes. */
const clip = (text: string, bytes: number): string =>
  Buffer.byteLength(text) <= bytes ? text : `${Buffer.from(text).toString("utf8", 0, bytes - 6)}...`

/** A namespace that is being deleted takes no Events, and a warning of what was left must not vanish with it. */
const drop = ({ ref, body }: Series, cause: string): Effect.Effect<void> =>
  (body.type === "Warning" ? Effect.logWarning : Effect.logDebug)(
    `Dropped the Event ${ref.namespace}/${ref.name} (${body.note}): ${cause}`,
  )

/**
 * A recorder that folds repeats into a series: the second is written at once, and later ones when the series has
 * been quiet for six minutes, or every thirty while it lasts.
 */
export const recorder = (controller: string): Effect.Effect<Recorder, never, Kube | Scope.Scope> =>
  Effect.gen(function* () {
    const { api } = yield* Kube
    const outbox = yield* Queue.dropping<Series>(bufferSize)
    const open = new Map<string, Series>()
    const anyOpen = yield* Effect.makeLatch()
    const reportingInstance = clip(hostname(), 128)
    let sequence = 0n
    // Controllers that share an object would otherwise pick the same name in the same millisecond.
    const signature = digest(controller).slice(0, 6)

    const send = (series: Series) => {
      const { ref, body, count, lastSeen } = series
      const repeats = count > 1 ? { series: { count, lastObservedTime: microTime(lastSeen) } } : {}
      const create = api
        .create(KubeEvent, ref, { ...body, ...repeats })
        .pipe(Effect.catchIf(isConflict, () => Effect.void))
      const update = api
        .patch(KubeEvent, ref, { type: "merge", body: repeats })
        .pipe(Effect.catchIf(isNotFound, () => create))
      if (series.sentCount === count) return Effect.void
      const write = series.sentCount === 0 ? create : update
      Object.assign(series, { sentCount: count, sentAt: lastSeen })
      return write.pipe(
        Effect.provideService(WriteGuard, series.guard),
        Effect.retry({ while: isTransient, times: 11, schedule: Schedule.jittered(Schedule.spaced("10 seconds")) }),
        Effect.catchAll((error) => drop(series, error.message)),
      )
    }

    const sweep = Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      for (const [key, series] of open) {
        const ended = now - series.lastSeen >= quietMillis || open.size > maxSeries
        if (ended) open.delete(key)
        if (series.count > series.sentCount && (ended || now - series.sentAt >= refreshMillis)) {
          const queued = yield* Queue.offer(outbox, series)
          if (ended && !queued) yield* drop(series, "too many are waiting")
        }
      }
      if (open.size === 0) anyOpen.unsafeClose()
    })

    // Forked by hand: Effect's concurrent `forEach` never ends if it is interrupted just as it starts.
    const sendBatch = Queue.takeBetween(outbox, 1, batchSize).pipe(
      Effect.flatMap((batch) => Effect.forEach(new Set(batch), (series) => Effect.fork(send(series)))),
      Effect.flatMap((fibers) => Effect.forEach(fibers, Fiber.await, { discard: true })),
    )

    yield* Effect.forkScoped(Effect.forever(sendBatch))
    yield* Effect.forkScoped(Effect.forever(anyOpen.whenOpen(Effect.delay(sweep, "1 minute"))))

    return (resource, about, { type = "Normal", reason, message }) =>
      Effect.flatMap(Effect.zip(Clock.currentTimeMillis, WriteGuard), ([now, guard]) => {
        // The text is part of the key: a series can't change its note, and a new message is news.
        const key = `${about.uid} ${type} ${reason} ${message}`
        const known = open.get(key)
        if (known) {
          known.lastSeen = now
          return ++known.count === 2 ? Effect.asVoid(Queue.offer(outbox, known)) : Effect.void
        }
        const suffix = (BigInt(now) * 1_000_000n + (sequence++ % 1_000_000n)).toString(16)
        const prefix =
          about.name
            .replace(/[^a-z0-9.-]/g, "-")
            .slice(0, 200)
            .replace(/^[.-]+|[.-]+$/g, "") || "event"
        const ref = { namespace: about.namespace ?? "default", name: `${prefix}.${suffix}${signature}` }
        const { name, namespace, uid } = about
        const body = {
          apiVersion: Kind.apiVersionOf(KubeEvent),
          kind: KubeEvent.kind,
          metadata: ref,
          eventTime: microTime(now),
          type,
          reason: clip(reason, 128),
          action: "Reconcile",
          note: clip(message, 1024),
          regarding: { apiVersion: Kind.apiVersionOf(resource), kind: resource.kind, name, namespace, uid },
          reportingController: controller,
          reportingInstance,
        }
        const series: Series = { ref, body, guard, count: 1, lastSeen: now, sentCount: 0, sentAt: now }
        open.set(key, series)
        anyOpen.unsafeOpen()
        return Effect.asVoid(Queue.offer(outbox, series))
      })
  })
