import { constants } from "node:os"
import { Cause, Effect, Exit, Option } from "effect"
import * as Arguments from "./cli/Arguments.js"
import { execute } from "./cli/Commands.js"

const invocation = Arguments.parse(process.argv.slice(2))
const isSupervisor = invocation._tag === "Right" && invocation.right.command.name === "supervise"

const interruption = new AbortController()
let interruptedCode = 0
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  // The handlers stay, so that a second Ctrl-C can't cut the clean-up short.
  process.on(signal, () => {
    // A signal is the ordinary way to stop the supervisor.
    if (!isSupervisor) interruptedCode = 128 + constants.signals[signal]
    interruption.abort()
  })
}
// A reader that has gone, such as `head` or a closed terminal, must not crash us before the clean-up.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const codeOf = (cause: Cause.Cause<{ readonly _tag: string; readonly message: string }>): number => {
  if (Cause.isInterruptedOnly(cause)) return interruptedCode
  const failure = Option.getOrUndefined(Cause.failureOption(cause))
  console.error(`infra-sandbox: ${failure?.message ?? Cause.pretty(cause)}`)
  return failure?._tag === "UsageError" ? 2 : 1
}

const program = Effect.flatMap(invocation, (parsed) => execute(parsed, process.env))
const exit = await Effect.runPromiseExit(program, { signal: interruption.signal })
const code = Exit.isSuccess(exit) ? 0 : codeOf(exit.cause)
process.stdout.write("", () => process.exit(code))
