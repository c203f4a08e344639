import { spawn } from "node:child_process"
import * as fs from "node:fs"
import { createInterface } from "node:readline"
import { fileURLToPath } from "node:url"
import { Deferred, Effect, Mailbox, type Scope } from "effect"
import { Directory, logOf } from "../../packages/sandbox/src/system/Directory.js"
import { cloudVariables, excerptOf } from "../../packages/sandbox/src/system/Processes.js"
import { BenchError } from "./Suite.js"

export interface Command {
  readonly name: string
  readonly program: string
  readonly args: ReadonlyArray<string>
  readonly env?: Readonly<Record<string, string>>
  /** Takes the lines of its stdout in place of `Child.line`. */
  readonly onLine?: (line: string) => void
}

/** A process under measurement. The figures are the kernel's, so they mean the same for every language. */
export interface Child {
  readonly pid: number
  /** `performance.now()` just before it was started. */
  readonly startedAt: number
  /** User and system time of all its threads. */
  readonly cpuSeconds: () => number
  readonly residentBytes: () => number
  readonly peakResidentBytes: () => number
  /** The next line of its stdout. Its stderr goes to a log. */
  readonly line: Effect.Effect<string, BenchError>
  readonly send: (line: string) => void
  /** Fails when the process ends. Race a wait with it. */
  readonly death: Effect.Effect<never, BenchError>
}

/** Runs an entry of this folder, such as `controller/ours.main`. With `BENCH_PROFILE=DIR` it leaves a CPU profile. */
export const node = (entry: string, ...args: ReadonlyArray<string>): Command => {
  const profile = process.env.BENCH_PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : []
  return {
    name: entry.replaceAll("/", "-"),
    program: process.execPath,
    args: [...profile, inBench(`dist/${entry}.js`), ...args],
  }
}

/** Chunks of the bundle lie at different depths, so the folder is found by name. */
export const inBench = (file: string): string =>
  fileURLToPath(new URL(file, import.meta.url.replace(/(.*\/bench\/).*/, "$1")))

const ticksPerSecond = 100

const cpuSecondsOf = (pid: number): number => {
  const fields = fs
    .readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ")
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond
}

const bytesOf = (pid: number, field: string): number =>
  1024 * Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])

/** Starts a process with a clean environment. The end of the scope sends SIGTERM, and SIGKILL if that is not enough. */
export const start = (command: Command): Effect.Effect<Child, BenchError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const file = logOf(layout, command.name)
    const lines = yield* Mailbox.make<string>()
    const exit = yield* Deferred.make<string>()
    const startedAt = performance.now()
    const child = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const log = fs.openSync(file, "a")
        const env = { PATH: "/usr/bin:/bin", HOME: layout.root, ...cloudVariables, ...command.env }
        const child = spawn(command.program, command.args, { env, stdio: ["pipe", "pipe", log] })
        fs.closeSync(log)
        const ended = (how: unknown) => Deferred.unsafeDone(exit, Effect.succeed(String(how)))
        child.once("error", ended).once("close", (code, signal) => ended(code ?? signal))
        child.stdin?.on("error", () => {})
        if (child.stdout)
          createInterface(child.stdout).on("line", command.onLine ?? ((line) => lines.unsafeOffer(line)))
        return child
      }),
      (child) =>
        Effect.promise(async () => {
          if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return
          const timer = setTimeout(() => child.kill("SIGKILL"), 10_000)
          await new Promise((resolve) => child.once("exit", resolve).kill("SIGTERM"))
          clearTimeout(timer)
        }),
    )
    const death = Effect.flatMap(
      exit,
      (how) => new BenchError({ message: `${command.name} ended (${how}):\n${excerptOf(file)}` }),
    )
    const { pid } = child
    if (pid === undefined) return yield* death
    return {
      pid,
      startedAt,
      cpuSeconds: () => cpuSecondsOf(pid),
      residentBytes: () => bytesOf(pid, "VmRSS"),
      peakResidentBytes: () => bytesOf(pid, "VmHWM"),
      line: Effect.raceFirst(Effect.orDie(lines.take), death),
      send: (line) => void child.stdin?.write(`${line}\n`),
      death,
    }
  })
