import { Cause, Effect, Exit, Fiber, Option } from "effect"
import * as Config from "../Config.js"
import type * as Flags from "../Flags.js"
import * as Heap from "../Heap.js"
import * as Host from "../Host.js"
import * as Logging from "../Logging.js"
import * as Overrides from "../Overrides.js"
import type { Name } from "../roles/Names.js"
import * as Role from "../roles/Run.js"

/** Under the 30 seconds after which Kubernetes kills a pod. */
const shutdownMillis = 25_000

const quit = (code: number, message: string): never => {
  console.error(message)
  process.exit(code)
}

/** Exits with the lease still held, since whatever has not stopped may yet write. */
const startDeadline = () =>
  setTimeout(() => quit(1, "infra-provider: gave up on stopping in good order"), shutdownMillis)

/** Runs the host, or another role, as this process. */
export const start = (flags: Flags.Flags, role: Name | undefined): void => {
  const onStopping = Effect.sync(startDeadline)
  Heap.limitGrowth()
  const fiber = Config.load(flags.config).pipe(
    Effect.flatMap((settings) => Overrides.apply(flags, settings)),
    Effect.flatMap((settings) =>
      role ? Role.run(role, flags, settings, onStopping) : Host.run(flags, settings, onStopping),
    ),
    Effect.provide(Logging.layer(flags, process.stdout)),
    Effect.runFork,
  )

  fiber.addObserver((exit) => {
    if (Exit.isSuccess(exit) || Cause.isInterruptedOnly(exit.cause)) process.exit(0)
    const error = Option.getOrUndefined(Cause.failureOption(exit.cause))
    quit(1, error ? `infra-provider: ${error.message}\n${error.remedy}.` : Cause.pretty(exit.cause))
  })

  let stopping = false
  const stop = () => {
    if (stopping) quit(1, "infra-provider: stopped at once, on a second signal")
    stopping = true
    startDeadline()
    Effect.runFork(Fiber.interrupt(fiber))
  }
  process.on("SIGINT", stop).on("SIGTERM", stop)
}
