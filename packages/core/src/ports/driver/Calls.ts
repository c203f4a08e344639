import { Duration, Effect, Schedule } from "effect"
import { checkWriteGuard } from "../../kube/Api.js"
import * as Audit from "../../kube/Audit.js"
import { withDeadline } from "../../runtime/Deadline.js"
import { type CloudCall, CloudError } from "../CloudResource.js"
import { counted } from "../CloudTelemetry.js"
import type { Throttle } from "./Throttle.js"

type Attempt<A> = Effect.Effect<A, CloudError>

/** How one service is called: at its rate, counted, traced and, for a change, guarded and audited. */
interface Calls {
  /** A call that changes nothing, and so is tried a few times. */
  readonly read: <A>(action: string, attempt: Attempt<A>) => Attempt<A>
  /** A call that changes something. It is made once, after `prepare`, and only while this process may write. */
  readonly change: <A>(action: string, prepare: Attempt<unknown>, attempt: Attempt<A>) => CloudCall<A>
}

/** Ends a wait that no SDK's own timeout covers, also where the caller can't be interrupted. */
export const within = <A>(duration: Duration.DurationInput, action: string, attempt: Attempt<A>): Attempt<A> =>
  Effect.catchTag(
    withDeadline(Effect.interruptible(attempt), duration),
    "DeadlineExceeded",
    () =>
      new CloudError({ kind: "Unavailable", message: `${action} failed: no answer in ${Duration.format(duration)}` }),
  )

/** A refusal by our own throttle has no cause. Trying that again would only lengthen the queue. */
const isPassing = ({ kind, cause }: CloudError) =>
  kind === "Unavailable" || (kind === "Throttled" && cause !== undefined)

export const calls = (options: {
  readonly cloud: string
  readonly service: string
  /** What stands between the service and the action in the cloud's own spelling. */
  readonly separator: string
  readonly throttle: Throttle
  /** The id under which the cloud's own log has the call, from its answer or the cause of its error. */
  readonly requestIdOf: (reply: unknown) => string | undefined
}): Calls => {
  const { cloud, service, separator, throttle, requestIdOf } = options
  const call = <A>(action: string, attempt: Attempt<A>) =>
    attempt.pipe(
      Effect.tapError(({ kind }) => (kind === "Throttled" ? throttle.slowDown() : Effect.void)),
      counted({ cloud, service, operation: action }),
      Effect.withSpan(`${cloud} ${service}${separator}${action}`, { kind: "client", captureStackTrace: false }),
    )
  const audited = (action: string) =>
    Audit.change<unknown, CloudError>(
      { target: cloud, action: `${service}${separator}${action}` },
      {
        onSuccess: (reply) => ({ result: "succeeded", requestID: requestIdOf(reply) }),
        onFailure: ({ kind, cause }) => ({
          result: kind === "Unavailable" ? "unknown" : "refused",
          reason: kind,
          requestID: requestIdOf(cause),
        }),
      },
    )
  return {
    read: (action, attempt) =>
      Effect.retry(Effect.zipRight(throttle.take(), call(action, attempt)), {
        while: isPassing,
        schedule: Schedule.jittered(Schedule.exponential("200 millis")),
        times: 2,
      }),
    // A lease can run out while we queue, load the SDK or renew credentials; so all that comes before the check.
    change: (action, prepare, attempt) =>
      throttle
        .take()
        .pipe(
          Effect.zipRight(prepare),
          Effect.zipRight(checkWriteGuard),
          Effect.zipRight(audited(action)(call(action, attempt))),
        ),
  }
}
