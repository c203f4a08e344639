import { Context, Deferred, Effect, Exit, Random, type Scope } from "effect"
import { type Api, listAll, type RawObject, type ReadError, type Selection } from "./Api.js"
import { Silence, Unreachable } from "./Errors.js"
import { qualifiedName, type Resource } from "./Kind.js"
import type { HasMetadata } from "./Meta.js"
import { CurrentReader, type Reader, Topics } from "./Reader.js"
import { Store } from "./Store.js"
import { Telemetry, type WatchState } from "./Telemetry.js"

const firstPauseMillis = 800
const maxPauseMillis = 30_000
const calmMillis = 120_000

/** Keeps a store in step with the server, whatever goes wrong in between. It never gives up. */
export class Informer<A extends HasMetadata> {
  readonly store = new Store<A>()
  private readonly firstAttempt: Deferred.Deferred<void>
  private readonly waitingForSync = new Topics()
  private problem: ReadError | undefined
  private failingSince: number | undefined
  private isDown = false
  private closed = false
  private heardAt: number

  constructor(
    private readonly source: {
      readonly api: Api
      readonly cluster: string
      readonly resource: Resource
      readonly selection: Selection
      readonly convert: (object: RawObject) => A
      readonly now: () => number
      readonly outageMillis: number
    },
    firstAttempt: Deferred.Deferred<void>,
  ) {
    this.firstAttempt = firstAttempt
    this.heardAt = source.now()
  }

  get synced(): boolean {
    return this.store.resourceVersion !== ""
  }

  state(): WatchState {
    return {
      cluster: this.source.cluster,
      resource: qualifiedName(this.source.resource),
      synced: this.synced,
      stalenessSeconds: (this.source.now() - this.heardAt) / 1000,
      problem: this.problem?.message,
    }
  }

  /**
   * Reads from the store for the current reader. Until the first list has come, this fails as soon as an attempt
   * has, rather than holding a worker; the reader is woken when the list arrives.
   */
  read<B>(read: (store: Store<A>, reader: Reader | undefined) => B): Effect.Effect<B, ReadError> {
    // A reconcile makes dozens of reads, so each is one step of its fiber.
    const now = Effect.withFiberRuntime<B, ReadError>((fiber) => {
      const { reader } = Context.unsafeGet(fiber.currentContext, CurrentReader)
      if (this.synced && !this.closed && !this.isDown) return Effect.succeed(read(this.store, reader))
      reader?.follow(this.waitingForSync, "")
      return this.problem ?? new Unreachable({ message: `the connection to ${this.source.cluster} is closed` })
    })
    return this.synced ? now : Effect.zipRight(Deferred.await(this.firstAttempt), now)
  }

  /** Stops serving reads, and wakes all readers so that they find the cluster's new connection, or none. */
  close(): void {
    this.closed = true
    Deferred.unsafeDone(this.firstAttempt, Exit.void)
    this.store.wakeAll()
    this.waitingForSync.wakeAll()
  }

  readonly run: Effect.Effect<never, never, Scope.Scope> = Effect.gen(this, function* () {
    const telemetry = yield* Telemetry
    const withdraw = telemetry.watch(() => this.state())
    yield* Effect.addFinalizer(() => Effect.sync(withdraw))
    let failures = 0
    let failedAt = 0
    let mustList = true
    while (true) {
      const step: Effect.Effect<void, ReadError> = mustList ? this.list(telemetry) : this.watch()
      const result = yield* Effect.either(step)
      if (result._tag === "Right") {
        mustList = false
        continue
      }
      const error = result.left
      this.failingSince ??= this.source.now()
      const isOverdue = this.source.now() - this.failingSince >= this.source.outageMillis
      // A quiet watch shows no sign of life between two cuts, so only a list that fails makes an outage.
      const wentDown = isOverdue && mustList && !this.isDown
      // After a broken connection or a 429 the version is still good. If it is not, the server says so with a 410.
      mustList ||= isOverdue || (error._tag === "ApiError" && error.code !== 429)
      const expired = error._tag === "ApiError" && error.code === 410
      if (!expired) this.problem = error
      this.isDown ||= wentDown
      if (wentDown) this.store.wakeAll()
      yield* Deferred.done(this.firstAttempt, Exit.void)
      failures = this.source.now() - failedAt > calmMillis ? 0 : failures + 1
      failedAt = this.source.now()
      const backoff = Math.min(firstPauseMillis * 2 ** failures, maxPauseMillis) * (1 + (yield* Random.next))
      const asked = error._tag === "ApiError" ? (error.retryAfterSeconds ?? 0) * 1000 : 0
      // An idle server sends no bookmarks either, so a watch that it took and left quiet is no news.
      const wasQuiet = error.cause instanceof Silence && error.cause.answered
      const log = expired || wasQuiet || failures === 0 ? Effect.logDebug : Effect.logWarning
      yield* log(`The watch of ${this.state().resource} in ${this.source.cluster} will resume: ${error.message}`)
      yield* Effect.sleep(Math.max(backoff, asked))
    }
  })

  private list(telemetry: Telemetry["Type"]): Effect.Effect<void, ReadError> {
    const { api, resource, selection, convert } = this.source
    return Effect.map(listAll(api, resource, selection, convert), ({ items, resourceVersion }) => {
      const again = this.synced
      this.heard()
      const changes = this.store.replace(items, resourceVersion)
      if (again) telemetry.missed(this.state(), changes)
      Deferred.unsafeDone(this.firstAttempt, Exit.void)
      this.waitingForSync.wakeAll()
    })
  }

  private watch(): Effect.Effect<void, ReadError> {
    return Effect.gen(this, function* () {
      const { api, resource, selection, convert, now } = this.source
      const { resourceVersion } = this.store
      const started = now()
      yield* api.watch(resource, { ...selection, resourceVersion }, (event) => {
        this.heard()
        if (event.type === "BOOKMARK") this.store.resourceVersion = event.resourceVersion
        else this.store.observe(convert(event.object), event.type === "DELETED")
      })
      // Without this, a server that closes every watch at once would be asked again in a tight loop.
      if (now() - started < 1000 && this.store.resourceVersion === resourceVersion) {
        return yield* new Unreachable({ message: "the server closed the watch at once" })
      }
    })
  }

  private heard(): void {
    this.heardAt = this.source.now()
    this.problem = undefined
    this.failingSince = undefined
    this.isDown = false
  }
}
