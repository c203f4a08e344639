import { randomUUID } from "node:crypto"
import { hostname } from "node:os"
import { Cause, Data, Duration, Effect, Exit, Fiber, Random, Scope } from "effect"
import { WriteGuard } from "../kube/Api.js"
import { NotLeader } from "../kube/Errors.js"
import { Kube } from "../kube/Kube.js"
import { keyOf } from "../kube/Meta.js"
import { Candidate, type Timing } from "./Candidate.js"
import * as Events from "./Events.js"
import { Lease } from "./Lease.js"
import { Monitor } from "./Monitor.js"
import type { Permission } from "./Rbac.js"
import * as Rbac from "./Rbac.js"

export interface Options {
  /** The Lease. */
  readonly name: string
  readonly namespace: string
  /** Must differ for each process. Default: the host's name and a new UUID. */
  readonly identity?: string | undefined
  /** How long rivals wait after the last renewal that they saw. Default: 15 seconds. */
  readonly leaseDuration?: Duration.DurationInput | undefined
  /** How long after its last renewal the leader stops. Default: 10 seconds. */
  readonly renewDeadline?: Duration.DurationInput | undefined
  /** How often the leader renews. Standbys ask 1 to 2.2 times as rarely. Default: 2 seconds. */
  readonly retryPeriod?: Duration.DurationInput | undefined
  /** How long interrupted work may take to stop. It is then left behind, unable to write. Default: 30 seconds. */
  readonly stopTimeout?: Duration.DurationInput | undefined
}

export class InvalidElection extends Data.TaggedError("InvalidElection")<{ readonly message: string }> {}

/** The work was interrupted, since another process may be leading. Exit: a process never stands twice. */
export class LeadershipLost extends Data.TaggedError("LeadershipLost")<{ readonly message: string }> {}

export type State =
  | { readonly _tag: "Leading" }
  | { readonly _tag: "Standby"; readonly leader: string | undefined }
  /** The Lease can't be read or written, so nobody may be leading. */
  | { readonly _tag: "Unreachable"; readonly problem: string }

export interface Election {
  readonly identity: string
  readonly state: Effect.Effect<State>
  /**
   * Waits for the lease, and runs `work` while it is held. Each write that `work` makes through `Kube` or `Cloud` checks
   * the lease first; your own calls use `checkWriteGuard`. When `work` succeeds or is interrupted, the lease is renewed
   * until it has stopped, and then released. When it fails, or does not stop in time, the lease is left to expire.
   */
  readonly lead: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | LeadershipLost, R>
}

/** What an election does in the Lease's namespace. */
export const permissions: ReadonlyArray<Permission> = [
  Rbac.allow(Lease, ["get", "create", "patch"]),
  Rbac.allow(Events.KubeEvent, ["create", "patch"]),
]

const timingOf = (options: Options): Effect.Effect<Timing, InvalidElection> => {
  const lease = Duration.toMillis(options.leaseDuration ?? "15 seconds")
  const renewDeadline = Duration.toMillis(options.renewDeadline ?? "10 seconds")
  const retry = Duration.toMillis(options.retryPeriod ?? "2 seconds")
  if (Number.isFinite(lease) && lease > renewDeadline && renewDeadline > 1.2 * retry && retry > 0) {
    return Effect.succeed({ lease, renewDeadline, retry })
  }
  return new InvalidElection({
    message: `leader election needs leaseDuration > renewDeadline > 1.2 × retryPeriod > 0, but they are ${lease}, ${renewDeadline} and ${retry} ms`,
  })
}

/** A candidacy for a Lease, in client-go's protocol, so that Go and TypeScript processes can share one. */
export const make = (options: Options): Effect.Effect<Election, InvalidElection, Kube | Scope.Scope> =>
  Effect.gen(function* () {
    const timing = yield* timingOf(options)
    const { name, namespace, identity = `${hostname()}_${randomUUID()}` } = options
    const ref = { name, namespace }
    let state: State = { _tag: "Standby", leader: undefined }
    const monitor = (yield* Monitor).election(name, () => state._tag)
    yield* Effect.addFinalizer(() => Effect.sync(monitor.stopped))
    const { api } = yield* Kube
    const candidate = new Candidate({
      api,
      clock: yield* Effect.clock,
      ref,
      identity,
      timing,
      onSlowPath: monitor.slowPath,
    })
    const record = yield* Events.recorder("leader-election")

    const announce = (what: string) =>
      Effect.suspend(() => {
        const event = { reason: "LeaderElection", message: `${identity} ${what}` }
        const about = candidate.record?.metadata
        return Effect.zipRight(Effect.logInfo(event.message), about ? record(Lease, about, event) : Effect.void)
      })

    const campaign = Effect.gen(function* () {
      while (true) {
        const claimed = yield* Effect.either(candidate.claim)
        if (claimed._tag === "Right" && claimed.right) break
        if (claimed._tag === "Left" && state._tag !== "Unreachable") {
          yield* Effect.logWarning(
            `Cannot reach the Lease ${keyOf(ref)}, so nobody may be leading: ${claimed.left.message}`,
          )
        }
        state =
          claimed._tag === "Left"
            ? { _tag: "Unreachable", problem: claimed.left.message }
            : { _tag: "Standby", leader: candidate.record?.spec.holderIdentity }
        yield* Effect.sleep(timing.retry * (1 + 1.2 * (yield* Random.next)))
      }
      state = { _tag: "Leading" }
      yield* announce("became leader")
    })

    const stepDown = (clean: boolean) =>
      Effect.suspend(() => {
        const releasable = clean && candidate.isValid()
        candidate.forfeit()
        const led = state._tag === "Leading"
        state = { _tag: "Standby", leader: undefined }
        if (!led) return Effect.void
        const release = Effect.catchAll(candidate.release, (error) =>
          Effect.logWarning(`The lease will expire: ${error.message}`),
        )
        return Effect.zipRight(announce("stopped leading"), releasable ? release : Effect.void)
      })

    const lead: Election["lead"] = (work) =>
      Effect.zipRight(campaign, whileHeld(candidate, timing, options.stopTimeout ?? "30 seconds", work)).pipe(
        Effect.onExit((exit) => stepDown(Exit.isSuccess(exit) || Cause.isInterruptedOnly(exit.cause))),
      )

    return { identity, state: Effect.sync(() => state), lead }
  })

/** Renews until that can't be done in time, or somebody else turns out to hold the lease. */
const keep = (candidate: Candidate, timing: Timing): Effect.Effect<never, LeadershipLost> => {
  let problem = "this process did not run for too long"
  const renew = Effect.gen(function* () {
    while (candidate.isHolder() && candidate.isValid()) {
      yield* Effect.sleep(timing.retry)
      if (!candidate.isValid()) return
      const claimed = yield* Effect.either(candidate.claim)
      if (claimed._tag === "Left") problem = claimed.left.message
      else if (!claimed.right && !candidate.isHolder()) problem = "the Lease was taken over or removed"
    }
  })
  const expiry = Effect.gen(function* () {
    while (candidate.isValid()) yield* Effect.sleep(Math.ceil(candidate.validUntil - candidate.now()))
  })
  return Effect.flatMap(Effect.raceFirst(renew, expiry), () => {
    candidate.forfeit()
    return new LeadershipLost({ message: `leader election lost: ${problem}` })
  })
}

/** Interrupts the work and waits for it, but not for ever. */
const stop = (work: Fiber.Fiber<unknown, unknown>, timeout: Duration.DurationInput, giveUp: Effect.Effect<void>) =>
  Effect.gen(function* () {
    yield* Fiber.interruptFork(work)
    const stopped = yield* Effect.interruptible(Effect.timeoutOption(Fiber.await(work), timeout)).pipe(
      Effect.forkDaemon,
      Effect.flatMap(Fiber.join),
    )
    if (stopped._tag === "Some") return
    yield* Effect.zipRight(giveUp, Effect.logError(`The leader's work did not stop within ${Duration.format(timeout)}`))
  })

const whileHeld = <A, E, R>(
  candidate: Candidate,
  timing: Timing,
  stopTimeout: Duration.DurationInput,
  work: Effect.Effect<A, E, R>,
) =>
  Effect.scopedWith((scope) =>
    Effect.gen(function* () {
      // A process that was frozen wakes with its timers and its work due together, so the check reads the clock itself.
      const check = Effect.suspend(() =>
        candidate.isValid() ? Effect.void : new NotLeader({ message: "This process is no longer the leader" }),
      )
      // The scope stops these in reverse, so renewal goes on until the work has stopped.
      const keeper = yield* Effect.forkIn(keep(candidate, timing), scope)
      const giveUp = Effect.map(Fiber.interrupt(keeper), () => candidate.forfeit())
      // A daemon, since a scope would wait for its own fiber however long that takes.
      const start = Effect.forkDaemon(Effect.interruptible(Effect.provideService(work, WriteGuard, { check })))
      const worker = yield* Scope.extend(
        Effect.acquireRelease(start, (fiber) => stop(fiber, stopTimeout, giveUp)),
        scope,
      )
      const first: Exit.Exit<A, E | LeadershipLost> = yield* Effect.raceFirst(Fiber.await(keeper), Fiber.await(worker))
      return yield* first
    }),
  )
