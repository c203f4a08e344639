import { spawn } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { Deferred, type Duration, Effect, type Scope } from "effect"
import { cannot, SandboxError } from "../SandboxError.js"
import { Directory, type Layout, logOf } from "./Directory.js"
import * as Ledger from "./Ledger.js"
import * as Poll from "./Poll.js"

export type Variables = Readonly<Record<string, string>>

interface Command {
  /** Names the process in messages, and its log. */
  readonly name: string
  readonly program: string
  readonly args: ReadonlyArray<string>
  /** Added to the clean environment; nothing of the user's is inherited. */
  readonly env?: Readonly<Record<string, string | undefined>>
}

export interface Child {
  /** Waits for the end, and gives the exit code or the signal. */
  readonly exit: Effect.Effect<number | string>
  readonly isRunning: Effect.Effect<boolean>
  readonly signal: (name: NodeJS.Signals) => Effect.Effect<void>
  /** Waits until `check` holds. If the process ends first or takes too long, fails with the end of its log. */
  readonly ready: (check: Effect.Effect<boolean>, limit?: Duration.DurationInput) => Effect.Effect<void, SandboxError>
  /** Waits for exit code 0, or fails with the end of the log. */
  readonly success: Effect.Effect<void, SandboxError>
}

/** Keeps every cloud SDK away from real accounts and metadata services. */
export const cloudVariables = {
  AWS_ACCESS_KEY_ID: "SANDBOXUSER000000000",
  AWS_SECRET_ACCESS_KEY: "sandbox".padEnd(40, "0"),
  AWS_REGION: "us-west-2",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
} as const

/** Renders `{a: 1}` as `--a=1`. */
export const flags = (values: Readonly<Record<string, string | number | boolean>>): Array<string> =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`)

/** The last lines that a log gained after `offset`, and where to read the rest. */
export const excerptOf = (log: string, offset = 0): string => {
  const text = fs.existsSync(log) ? fs.readFileSync(log).subarray(offset).toString() : ""
  const lines = text.split("\n").filter((line) => line.trim() && !/^\s+at /.test(line))
  return [...lines.slice(-4).map((line) => `  ${line.slice(0, 400)}`), `See ${log}`].join("\n")
}

const launch = (layout: Layout, command: Command, exit: Deferred.Deferred<number | string>) =>
  Effect.async<{ readonly entry: Ledger.Entry; readonly offset: number }, SandboxError>((resume) => {
    const log = fs.openSync(logOf(layout, command.name), "a")
    const offset = fs.fstatSync(log).size
    const home = path.join(layout.run, "home")
    fs.mkdirSync(home, { recursive: true })
    const env = { PATH: "/usr/bin:/bin", HOME: home, ...cloudVariables, ...command.env }
    // In a group of its own, a child hears no Ctrl-C, and its descendants can be ended with it.
    const child = spawn(command.program, command.args, { env, cwd: home, detached: true, stdio: ["ignore", log, log] })
    fs.closeSync(log)
    child.once("error", (error) => resume(cannot(`run ${command.program}`)(error)))
    if (child.pid === undefined) return
    const entry = Ledger.record(layout, command.name, child.pid)
    child.once("exit", (code, signal) => {
      Ledger.forget(layout, entry)
      Deferred.unsafeDone(exit, Effect.succeed(code ?? String(signal)))
    })
    resume(Effect.succeed({ entry, offset }))
  })

/**
 * Starts a process, with its output appended to its log. When the scope closes it is killed outright: no program
 * here has anything to save, and an API server would otherwise wait a minute for its watchers.
 */
export const start = (command: Command): Effect.Effect<Child, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const exit = yield* Deferred.make<number | string>()
    const { entry, offset } = yield* Effect.acquireRelease(launch(layout, command, exit), ({ entry }) =>
      Effect.zipRight(Ledger.signal(entry, "SIGKILL"), exit),
    )
    const failure = (problem: string) =>
      new SandboxError({ message: `${problem}:\n${excerptOf(logOf(layout, command.name), offset)}` })
    const ended = (how: number | string) =>
      failure(`${command.name} ${typeof how === "number" ? `exited with code ${how}` : `was ended by ${how}`}`)
    return {
      exit: Deferred.await(exit),
      isRunning: Effect.negate(Deferred.isDone(exit)),
      signal: (name) => Ledger.signal(entry, name),
      success: Effect.flatMap(exit, (how) => (how === 0 ? Effect.void : ended(how))),
      ready: (check, limit = "90 seconds") =>
        Poll.until(check, { what: `${command.name} was not ready`, limit }).pipe(
          Effect.mapError(({ message }) => failure(message)),
          Effect.raceFirst(Effect.flatMap(exit, ended)),
        ),
    }
  })

/** Runs a process to its end. */
export const run = (command: Command): Effect.Effect<void, SandboxError, Directory> =>
  Effect.scoped(Effect.flatMap(start(command), (child) => child.success))
