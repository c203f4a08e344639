import * as fs from "node:fs"
import * as path from "node:path"
import { Cause, Clock, Effect, Logger, Option } from "effect"
import * as Br from "../br/Kinds.js"
import { supervisorName } from "../control/Client.js"
import type { Options } from "../control/Launcher.js"
import { detach, type Report } from "../control/Protocol.js"
import * as Server from "../control/Server.js"
import { crds } from "../gardener/Kinds.js"
import * as Crds from "../kubernetes/Crds.js"
import * as Programs from "../programs/Programs.js"
import { attempt, SandboxError } from "../SandboxError.js"
import { Settings, settingsOf } from "../Settings.js"
import { claim, Directory, logOf, remove } from "../system/Directory.js"
import * as Ledger from "../system/Ledger.js"
import * as Lock from "../system/Lock.js"
import { Progress } from "../system/Progress.js"
import { quote } from "../system/Shell.js"
import * as TidbCluster from "../tidb/TidbCluster.js"
import * as Examples from "./Examples.js"
import * as Stack from "./Stack.js"
import * as Welcome from "./Welcome.js"

/** A launcher that has gone is no error here: `abandoned` deals with that. */
const report = (message: Report) =>
  Effect.async<void>((resume) => {
    if (process.send && process.connected) process.send(message, () => resume(Effect.void))
    else resume(Effect.void)
  })

/** Ends when the launcher goes without having detached, even by SIGKILL. */
const abandoned = Effect.async<void>((resume) => {
  const end = () => resume(Effect.void)
  if (!process.connected) return end()
  process.once("disconnect", end).on("message", (message) => message === detach && process.off("disconnect", end))
})

/** Makes the directory ours alone, and clears away what an earlier sandbox left there, processes included. */
const takeOver = Effect.gen(function* () {
  const layout = yield* Directory
  yield* claim(layout)
  if (!(yield* Lock.takeDirectory(layout.root))) {
    const remedy = `Give another --dir, or stop it with: infra-sandbox down --dir ${quote(layout.root)}`
    return yield* new SandboxError({ message: `a sandbox is already up in ${layout.root}. ${remedy}` })
  }
  yield* Ledger.reap(layout)
  yield* remove(layout.run)
  yield* attempt(`prepare ${layout.root}`, () => {
    Ledger.record(layout, supervisorName, process.pid)
    fs.mkdirSync(layout.run, { mode: 0o700 })
    // Our own log is open already, so it is emptied rather than removed.
    for (const log of fs.readdirSync(layout.logs).map((name) => path.join(layout.logs, name))) {
      if (log === logOf(layout, supervisorName)) fs.truncateSync(log)
      else fs.rmSync(log, { recursive: true })
    }
  })
  yield* Effect.addFinalizer(() => Effect.ignoreLogged(remove(layout.run)))
})

const serve = ({ empty, all }: Options) =>
  Effect.gen(function* () {
    yield* takeOver
    // A missing file would otherwise show only when the first Shoot is made.
    yield* Effect.forEach([...crds, TidbCluster.crd, ...Br.crds], Crds.upstreamOf)
    const programs = yield* Programs.obtain
    yield* Effect.gen(function* () {
      const { controlPlane, variables, handlers } = yield* Stack.start({ all })
      yield* Server.serve(handlers)
      if (!empty) yield* Examples.apply(controlPlane)
      const seconds = ((yield* Clock.currentTimeMillis) - performance.timeOrigin) / 1000
      yield* Welcome.show(variables, { empty, seconds })
    }).pipe(Effect.provideService(Programs.Programs, programs))
    yield* report({ _tag: "Ready" })
    return yield* Effect.never
  })

/** The process that owns a sandbox: every other is its child, and every stand-in runs inside it. */
export const supervise = (options: Options): Effect.Effect<void, SandboxError> => {
  const { layout, environment } = options
  const messageOf = (cause: Cause.Cause<SandboxError>) =>
    Option.getOrUndefined(Cause.failureOption(cause))?.message ??
    (Cause.isInterruptedOnly(cause)
      ? "the sandbox was stopped before it was ready"
      : `the supervisor hit a bug. See ${logOf(layout, supervisorName)}`)
  return serve(options).pipe(
    Effect.scoped,
    Effect.onError((cause) => report({ _tag: "Failed", message: messageOf(cause) })),
    Effect.raceFirst(abandoned),
    Effect.provideService(Directory, layout),
    Effect.provideService(Settings, settingsOf(environment)),
    Effect.provideService(Progress, (line) => report({ _tag: "Progress", line })),
    Effect.provide(Logger.logFmt),
  )
}
