/** The program in the operator's Jobs. It runs BR, and writes the outcome into the Backup or the Restore itself. */

import { type Kind, Kube, keyOf } from "@infra/core/kube"
import { Clock, Effect, Schema } from "effect"
import type { Stores } from "../keyspaces/Stores.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Time from "../kubernetes/Time.js"
import { SandboxError } from "../SandboxError.js"
import type { Process, Program } from "../shoot/Process.js"
import type { Storage } from "../storage/Storage.js"
import * as Http from "../system/Http.js"
import { type Command, commands } from "./Commands.js"
import * as Folders from "./Folders.js"
import * as Jobs from "./Jobs.js"
import { Backup, type Request, Restore, type Status } from "./Kinds.js"
import * as Logs from "./Logs.js"
import * as Reports from "./Reports.js"
import * as Snapshots from "./Snapshots.js"
import { reach, type Work } from "./Target.js"

const Review = Schema.Struct({ status: Schema.Struct({ allowed: Schema.Boolean }) })

/** Without these rights upstream's never fills its cache or cannot report, and the object sits at `Scheduled`. */
const awaitRights = Effect.fnUntraced(function* (server: ApiServer, { pod, print }: Process, kind: Kind.Resource) {
  const [{ namespace }, { group, plural: resource }] = [pod.metadata, kind]
  const user = `system:serviceaccount:${namespace}:${pod.spec.serviceAccountName}`
  for (const verb of ["list", "watch", "update"]) {
    const body = JSON.stringify({ spec: { user, resourceAttributes: { namespace, group, resource, verb } } })
    const may = server.send("/apis/authorization.k8s.io/v1/subjectaccessreviews", { method: "POST", body }).pipe(
      Effect.flatMap((reply) => Http.decode(Review, reply.body)),
      Effect.map(({ status }) => status.allowed),
    )
    if (yield* may) continue
    yield* print(`${resource}.${group} is forbidden: User "${user}" cannot ${verb} resource "${resource}"`)
    while (!(yield* may)) yield* Effect.sleep("500 millis")
  }
})

interface Task {
  readonly request: Request
  readonly report: Reports.Reporter
  /** That of the `Failed` condition. */
  readonly reason: string
  readonly work: Work<Status>
}

/** Gives the exit code. SIGTERM is a failure like any other, and is reported. */
const perform = Effect.fnUntraced(function* ({ print, terminated }: Process, { request, report, reason, work }: Task) {
  const started = yield* Clock.currentTimeMillis
  yield* report({ type: "Running" })
  const cancelled = Effect.zipRight(terminated, new SandboxError({ message: "context canceled" }))
  const outcome = yield* Effect.either(Effect.raceFirst(Effect.scoped(work), cancelled))
  if (outcome._tag === "Right") {
    const now = yield* Clock.currentTimeMillis
    const times = { timeStarted: Time.format(started), timeCompleted: Time.format(now) }
    return yield* Effect.as(report({ type: "Complete", fields: { ...outcome.right, ...times } }), 0)
  }
  const error = outcome.left.message
  const logged = `[${yield* Time.now}] [ERROR] [main.go:38] ["br failed"] [error=${JSON.stringify(error)}]\nError: ${error}\n`
  const message = `cluster ${keyOf(request.metadata)}, wait br command failed, errMsg ${logged}, err: exit status 1`
  yield* print(logged)
  return yield* Effect.as(report({ type: "Failed", reason, message }), 1)
})

const readable = (bytes: number) => (bytes < 1000 ? `${bytes} B` : `${(bytes / 1000).toFixed(1)} kB`)

const snapshot = Effect.fnUntraced(function* (backup: Backup, stores: Stores) {
  const { tables, endVersion } = yield* Snapshots.backUp(yield* reach(backup, stores), backup)
  const backupSize = tables.reduce((sum, { size }) => sum + size, 0)
  return { backupSize, backupSizeReadable: readable(backupSize), commitTs: String(endVersion) }
})

/** With upstream's spelling. */
const logReasons: Record<Command, string> = {
  "log-start": "StartLogBackupFailed",
  "log-pause": "PauseLogBackupFailed",
  "log-resume": "ResumeLogBackuFailed",
  "log-stop": "StopLogBackupFailed",
  "log-truncate": "TruncateLogBackuFailed",
}

const backUp = Effect.fnUntraced(function* (process: Process, request: Backup, stores: Stores) {
  const command = commands.find((one) => process.args.includes(`--subcommand=${one}`))
  const report: Reports.Reporter = (news) => Reports.ofBackup(request)({ ...news, command })
  const backupPath = Folders.uriOf(request.spec) + (request.spec.s3 ? "" : "/")
  yield* report({ type: "Prepare", fields: { backupPath } })
  const work = command
    ? Effect.flatMap(reach(request, stores), (target) => Logs.run(target, request, command))
    : snapshot(request, stores)
  return yield* perform(process, {
    request,
    report,
    work,
    reason: command ? logReasons[command] : "BackupDataToRemoteFailed",
  })
})

const restore = (process: Process, request: Restore, stores: Stores) => {
  const work = Effect.map(
    Effect.flatMap(reach(request, stores), (target) => Snapshots.restore(target, request)),
    (commitTs) => ({ commitTs: String(commitTs), progresses: [{ step: "Full Restore", progress: 100 }] }),
  )
  return perform(process, { request, report: Reports.ofRestore(request), work, reason: "RestoreDataFromRemoteFailed" })
}

/** Erases everything under the prefix, whoever put it there. */
const clean = (backup: Backup) =>
  Folders.ofJob(backup, backup.spec).pipe(
    Effect.flatMap((folder) =>
      Effect.flatMap(folder.list, (files) => Effect.forEach(files, ({ path }) => folder.remove(path))),
    ),
    Effect.matchEffect({
      onSuccess: () => Effect.as(Reports.ofBackup(backup)({ type: "Clean" }), 0),
      onFailure: ({ message }) =>
        Effect.as(Reports.ofBackup(backup)({ type: "CleanFailed", reason: "CleanBackupDataFailed", message }), 1),
    }),
  )

const main = Effect.fnUntraced(function* (server: ApiServer, stores: Stores, process: Process) {
  const kube = yield* Kube
  const [task, name = ""] = process.args
  const ref = { namespace: process.pod.metadata.namespace, name: name.replace("--name=", "") }
  const rights = awaitRights(server, process, task === "restore" ? Restore : Backup)
  if (!(yield* Effect.raceFirst(Effect.as(rights, true), Effect.as(process.terminated, false)))) return 1
  if (task === "restore") {
    const request = yield* kube.get(Restore, ref)
    return request ? yield* restore(process, request, stores) : 1
  }
  const backup = yield* kube.get(Backup, ref)
  if (!backup) return 1
  return yield* task === "clean" ? clean(backup) : backUp(process, backup, stores)
})

export const program = (server: ApiServer, stores: Stores): Program<Kube | Storage> => ({
  image: "tidb-backup-manager",
  path: Jobs.command,
  main: (process) =>
    Effect.catchAll(main(server, stores, process), ({ message }) => Effect.as(process.print(message), 1)),
})
