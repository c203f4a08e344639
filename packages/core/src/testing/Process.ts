import { Context, Deferred, Duration, Effect, Exit, FiberId, HashMap, Option } from "effect"
import type { Resource } from "../kube/Kind.js"
import type { KubeClient } from "../kube/Kube.js"
import type { Ref } from "../kube/Meta.js"
import type { Fault } from "./Faults.js"
import type { MemoryServer } from "./MemoryServer.js"
import type { Simulation } from "./Simulation.js"

/** How one kind of call fails. */
export interface Failures<E> {
  /** The error of a call whose outcome is unknown. */
  readonly replyLost: E
  /** The error of a call that was refused for now. */
  readonly throttled: E
}

const lagMillis = 30_000

const currentController = Effect.map(Effect.logAnnotations, (annotations) =>
  Option.getOrUndefined(Option.map(HashMap.get(annotations, "controller"), String)),
)

/** One life of the program under test, from a start to a crash or a stop. */
export class Process {
  /** Completed when a fault kills the process. */
  readonly crashed: Deferred.Deferred<void> = Deferred.unsafeMake(FiberId.none)
  private dead = false
  private lag: { readonly until: number; readonly expires: boolean } | undefined

  constructor(private readonly simulation: Simulation) {}

  sideEffect<A, E, R, F>(
    label: string,
    effect: Effect.Effect<A, E, R>,
    failures: Failures<F> & { readonly replaceTarget?: (() => void) | undefined },
  ): Effect.Effect<A, E | F, R> {
    // A real call takes time, in which other fibers run; and its event may come before its reply.
    const call = () =>
      Effect.zipLeft(Effect.ensuring(effect, Effect.sync(this.simulation.beginCall())), Effect.yieldNow())
    const struck = (fault: Fault | undefined): Effect.Effect<A, E | F, R> => {
      if (fault === "crash-before") return this.crash
      if (fault === "crash-after") return Effect.zipRight(Effect.exit(effect), this.crash)
      if (fault === "throttled") return Effect.fail(failures.throttled)
      if (fault === "target-replaced") failures.replaceTarget?.()
      if (fault?.endsWith("stale-view") || fault === "missed-state") this.fallBehind(fault === "missed-state")
      return fault?.startsWith("reply-lost")
        ? Effect.zipRight(Effect.exit(call()), Effect.fail(failures.replyLost))
        : call()
    }
    return Effect.flatMap(Effect.zipRight(Effect.yieldNow(), currentController), (by) => {
      if (this.dead) return this.crash
      return struck(this.simulation.reach({ label, deletes: failures.replaceTarget !== undefined, by }))
    })
  }

  /** Waits while this process's watches are behind, and says whether they can go on from where they were. */
  readonly catchUp: Effect.Effect<"current" | "expired"> = Effect.suspend(() => {
    const left = (this.lag?.until ?? 0) - this.simulation.now()
    if (left <= 0) return Effect.succeed("current")
    return Effect.as(Effect.sleep(Duration.millis(left)), this.lag?.expires ? "expired" : "current")
  })

  get seesStale(): boolean {
    return this.simulation.now() < this.simulation.staleUntil
  }

  replace(server: MemoryServer, resource: Resource, ref: Ref): void {
    this.simulation.replace(server, resource, ref)
  }

  /** From now on nothing that the process does has an effect, as after SIGKILL: not even its finalizers. */
  kill(): void {
    this.dead = true
    Deferred.unsafeDone(this.crashed, Exit.void)
  }

  private readonly crash: Effect.Effect<never> = Effect.suspend(() => {
    this.kill()
    // In a finalizer this is an interruption at once; anywhere else, when the scope closes.
    return Effect.checkInterruptible((interruptible) => (interruptible ? Effect.never : Effect.interrupt))
  })

  private fallBehind(expires: boolean): void {
    this.lag = { until: this.simulation.now() + lagMillis, expires }
    this.simulation.staleUntil = this.lag.until
  }
}

/** The process that the current fiber belongs to, if it runs in a World. */
export class CurrentProcess extends Context.Reference<CurrentProcess>()("@infra/core/testing/CurrentProcess", {
  defaultValue: (): {
    readonly process: Process | undefined
    readonly connect?: (server: MemoryServer) => Effect.Effect<KubeClient>
  } => ({ process: undefined }),
}) {}

/**
 * Marks a call of your own mock as a side effect: it shows in the trace, and exploration tries each fault there.
 * Outside a World's process it only runs the effect.
 */
export const sideEffect = <A, E, R, F>(
  label: string,
  effect: Effect.Effect<A, E, R>,
  failures: Failures<F>,
): Effect.Effect<A, E | F, R> =>
  Effect.flatMap(CurrentProcess, ({ process }) => process?.sideEffect(label, effect, failures) ?? effect)

/** Whether a stale view is being explored. While it is, a mock of an eventually consistent system should hide what is new. */
export const isStale: Effect.Effect<boolean> = Effect.map(CurrentProcess, ({ process }) => process?.seesStale ?? false)
