import { Cause, Effect, Either, Option, type Scope } from "effect"
import * as Logging from "../Logging.js"
import * as Flag from "./Flag.js"
import { CommandError, harmless, note, Output, print, type Streams } from "./Output.js"

/** What ends a command with exit code 1. `StartupError`, `CommandError` and the client's errors all fit. */
export interface Failure {
  readonly message: string
  readonly remedy?: string | undefined
}

interface Definition<F extends Flag.Flags> {
  readonly name: string
  /** What follows the name in the usage, such as `-f PATH [flags]`. */
  readonly usage: string
  /** The lines of the help between the usage and the flags. */
  readonly help: ReadonlyArray<string>
  /** Besides `--help` and `--output`, which every command has. */
  readonly flags: F
  /** How many arguments it takes that are not flags. Default: none. */
  readonly maxOperands?: number
  /** Prints the result through `Output`, and gives the exit code. Logs go to standard error, from warnings up. */
  readonly run: (
    flags: Flag.Values<F>,
    operands: ReadonlyArray<string>,
  ) => Effect.Effect<number, Failure, Output | Scope.Scope>
}

/** From the arguments after its name to its exit code. It reports its own failures. */
export type Command = (args: ReadonlyArray<string>, streams: Streams) => Effect.Effect<number>

const common = {
  output: Flag.choice(["text", "json"], { short: "o", help: "the form of the result, and of an error (default text)" }),
  help: Flag.toggle({ short: "h", help: "print this" }),
}

/** A mistake in the arguments. It exits 1 like any error, since 2 is how `plan` says that it found changes. */
export const misuse = (name: string, message: string): CommandError =>
  new CommandError({ message, remedy: `See infra-provider ${name} --help` })

const report = (name: string, { message, remedy }: Failure) =>
  Effect.gen(function* () {
    const { json, write } = yield* Output
    const plainly = note(`infra-provider ${name}: ${message}${remedy ? `\n${remedy}.` : ""}`)
    // On one line, since it may end a stream of such lines.
    const line = `${harmless(JSON.stringify({ error: { message, remedy } }))}\n`
    yield* json ? Effect.orElse(write(line), () => plainly) : plainly
    return 1
  })

export const make =
  <F extends Flag.Flags>({ name, usage, help, flags, maxOperands = 0, run }: Definition<F>): Command =>
  (args, streams) => {
    const all = { ...flags, ...common }
    const parsed = Flag.split(all, args)
    const shared = Flag.read(common, parsed)
    const program = Effect.gen(function* () {
      if ((yield* Either.mapLeft(shared, (problem) => misuse(name, problem))).help) {
        const text = [`Usage: infra-provider ${name} ${usage}`, "", ...help, "", ...Flag.help(all)]
        return yield* Effect.as(print({ json: { help: text.join("\n") }, text }), 0)
      }
      const stray = parsed.operands.slice(maxOperands).map((operand) => `unexpected argument: ${operand}`)
      const [problem] = [...parsed.problems, ...stray]
      if (problem) return yield* misuse(name, problem)
      const values = yield* Either.mapLeft(Flag.read(flags, parsed), (problem) => misuse(name, problem))
      return yield* run(values, parsed.operands)
    })
    const log = { write: (line: string) => streams.writeError(harmless(line)) }
    return program.pipe(
      Effect.scoped,
      Effect.catchAllCause((cause) => {
        const bug = (): Failure => ({ message: Cause.pretty(cause), remedy: "This is a bug; please report it" })
        return report(name, Option.getOrElse(Cause.failureOption(cause), bug))
      }),
      Effect.provideService(Output, { ...streams, json: parsed.given.get("output")?.at(-1) === "json" }),
      Effect.provide(Logging.layer({ "log-level": "warn", "log-format": "text" }, log)),
    )
  }
