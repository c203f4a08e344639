import { type ChildProcess, spawn } from "node:child_process"
import * as fs from "node:fs"
import { Deferred, Effect, Option, Queue, Schema, type Scope } from "effect"
import { attempt, SandboxError } from "../SandboxError.js"
import type { Environment } from "../Settings.js"
import { claim, type Layout, logOf } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"
import { cloudVariables } from "../system/Processes.js"
import { say } from "../system/Progress.js"
import { supervisorName, sweep } from "./Client.js"
import { detach, Report } from "./Protocol.js"

export interface Options {
  readonly layout: Layout
  /** Apply no examples. */
  readonly empty: boolean
  /** Start the roles too. */
  readonly all: boolean
  readonly environment: Environment
}

interface Launched {
  /** Lets the sandbox outlive the scope, and this process. */
  readonly detach: Effect.Effect<void, SandboxError>
  /** Lets the sandbox outlive the scope but not this process, which it does not keep alive. */
  readonly tether: Effect.Effect<void>
  /** Waits until somebody else stops the sandbox. Fails if it ended in any other way. */
  readonly stopped: Effect.Effect<void, SandboxError>
}

/** The supervisor's own SDK clients must not find the user's cloud credentials. */
const supervisorEnvironment = (environment: Environment): Environment => ({
  ...Object.fromEntries(Object.entries(environment).filter(([name]) => !/^(AWS_|GOOGLE_|KUBECONFIG$)/.test(name))),
  ...cloudVariables,
  AWS_CONFIG_FILE: "/dev/null",
  AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
})

const spawnSupervisor = ({ layout, empty, all, environment }: Options, watch: (child: ChildProcess) => void) =>
  Effect.flatMap(Packages.fileOf("@infra/sandbox", "bin/infra-sandbox.js"), (binary) =>
    attempt("start the supervisor", () => {
      const log = fs.openSync(logOf(layout, supervisorName), "a")
      const args = [binary, "supervise", "--dir", layout.root, ...(empty ? ["--empty"] : []), ...(all ? ["--all"] : [])]
      const env = supervisorEnvironment(environment)
      const child = spawn(process.execPath, args, { env, detached: true, stdio: ["ignore", log, log, "ipc"] })
      fs.closeSync(log)
      watch(child)
      return child
    }),
  )

const stop = (child: ChildProcess, exit: Effect.Effect<unknown>) => {
  const end = (signal: NodeJS.Signals) => Effect.suspend(() => (child.kill(signal) ? exit : Effect.void))
  return Effect.orElse(Effect.timeout(Effect.interruptible(end("SIGTERM")), "15 seconds"), () => end("SIGKILL"))
}

const sendDetach = (child: ChildProcess) =>
  attempt(
    "leave the supervisor running",
    () => new Promise<void>((resolve, reject) => child.send(detach, (error) => (error ? reject(error) : resolve()))),
  )

const untilReady = (reports: Queue.Queue<Report>) =>
  Effect.gen(function* () {
    for (let report = yield* reports; report._tag !== "Ready"; report = yield* reports) {
      if (report._tag === "Failed") return yield* new SandboxError({ message: report.message })
      yield* say(report.line)
    }
  })

/** Starts a sandbox's supervisor, and passes on its progress until it is ready. It stops with the scope. */
export const launch = (options: Options): Effect.Effect<Launched, SandboxError, Scope.Scope> =>
  Effect.gen(function* () {
    const { layout } = options
    if (process.platform !== "linux") {
      return yield* new SandboxError({ message: "the sandbox runs only on Linux. Use WSL, a container or a VM." })
    }
    yield* claim(layout)
    const reports = yield* Queue.unbounded<Report>()
    const exit = yield* Deferred.make<number | string>()
    const crash = `the supervisor ended unexpectedly. See ${logOf(layout, supervisorName)}`
    const watch = (child: ChildProcess) => {
      const ended = (how: number | string) => {
        reports.unsafeOffer({ _tag: "Failed", message: crash })
        Deferred.unsafeDone(exit, Effect.succeed(how))
      }
      child.on("message", (message) =>
        Option.map(Schema.decodeUnknownOption(Report)(message), (report) => reports.unsafeOffer(report)),
      )
      child.on("close", (code, signal) => ended(code ?? String(signal))).on("error", ({ message }) => ended(message))
    }

    let released = false
    const child = yield* Effect.acquireRelease(spawnSupervisor(options, watch), (child) =>
      released ? Effect.void : Effect.zipRight(stop(child, exit), Effect.ignore(sweep(layout))),
    )
    yield* untilReady(reports)
    const tether = Effect.sync(() => {
      child.unref()
      child.channel?.unref()
      released = true
    })
    return {
      tether,
      detach: Effect.uninterruptible(Effect.zipRight(sendDetach(child), tether)),
      stopped: Effect.flatMap(exit, (how) => (how === 0 ? Effect.void : new SandboxError({ message: crash }))),
    }
  })
