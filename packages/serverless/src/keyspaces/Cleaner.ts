import { Account, annotations, Controller, Kube, Rbac, Secret } from "@infra/core"
import { Conventions, millisOf, untracked } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { Export, ServerlessImport } from "../api/Jobs.js"
import { isGivenUp, Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import type { TiDBPool } from "../api/TiDBPool.js"
import type { Ledger } from "../Ledger.js"
import * as Home from "../pools/Home.js"
import { advanceTo } from "../tenants/Binding.js"
import { findTenant } from "../tenants/Find.js"
import * as Archive from "./Archive.js"

/** When a released keyspace is due. One that was released by hand has no time, and stays. */
const expiryOf = ({ spec }: Keyspace, pool: TiDBPool): number =>
  Date.parse(spec.release?.at ?? "") + millisOf(pool.spec.retention.grace)

/** By the server's own word: whether a tenant serves from it, or has come back for it. */
const isWanted = ({ metadata, spec: { claim, release } }: Keyspace) =>
  Effect.gen(function* () {
    const tenant = claim && (yield* findTenant((yield* Kube).live, claim))
    return tenant !== undefined && (release?.recoverable === true || tenant.status.keyspace === metadata.name)
  })

/** Their files are in the tenant's own bucket, and stay. */
const removeJobs = ({ metadata, spec }: Keyspace) =>
  Effect.gen(function* () {
    const [kube, query] = [
      yield* Kube,
      { namespace: spec.claim?.namespace, where: { "status.keyspace": metadata.name } },
    ]
    for (const job of yield* kube.list(Export, query)) yield* kube.delete(Export, job)
    for (const job of yield* kube.list(ServerlessImport, query)) yield* kube.delete(ServerlessImport, job)
  })

const unreclaimed = ({ status: { id } }: Keyspace) =>
  `PD only marks it: its rows stay in TiKV, under the key prefix 78${(id ?? 0).toString(16).padStart(6, "0")} in hex, and their space is not reclaimed`

/** Each is a BR job that reads from the TiKV that every tenant shares. */
const maxArchiving = 4

const hasRoomToArchive = ({ spec: { pool } }: Keyspace) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => untracked(kube.list(Keyspace, { where: { "spec.stage": "Archiving" } }))),
    (all) => all.filter(({ spec, status }) => spec.pool === pool && !status.archiveFailure).length < maxArchiving,
  )

const noteFailure = (keyspace: Keyspace, archiveFailure: string) =>
  keyspace.status.archiveFailure === archiveFailure
    ? Effect.void
    : Effect.flatMap(Kube, (kube) => kube.patchStatus(Keyspace, keyspace, { archiveFailure }))

const writeArchive = (home: Home.Home, keyspace: Keyspace, run: Controller.PlainRun) =>
  Effect.gen(function* () {
    yield* Effect.tapErrorTag(Archive.write(home, keyspace), "Stalled", ({ reason, message }) =>
      Effect.zipRight(noteFailure(keyspace, message), run.event({ type: "Warning", reason, message })),
    )
    yield* advanceTo(keyspace, "Expired")
    yield* run.event({ reason: "Archived", message: `Its data is in ${yield* Archive.uriOf(home, keyspace)}` })
  })

/** Takes a released keyspace, once its grace is over, through its archive to its deletion. Leaving `Released` is the step that a recovery races with. */
export const make = ({ count }: Ledger): Controller.Controller<Home.Services> => {
  const oneAtATime = Effect.unsafeMakeSemaphore(1).withPermits(1)
  return Controller.plain(Keyspace, {
    name: "data-cleaner",
    permissions: [
      ...Home.permissions,
      ...[ServerlessCluster, Branch, Account, Secret].map(Rbac.read),
      ...[Keyspace, Export, ServerlessImport].map(Rbac.write),
      Rbac.allow(Keyspace, ["patch"], "status"),
    ],

    reconcile: Effect.fn("Keyspace.clean")(function* (keyspace, run) {
      const { metadata, spec, status } = keyspace
      if (
        !isGivenUp(spec.stage) ||
        metadata.deletionTimestamp ||
        Conventions.isAnnotated(keyspace, annotations.suspend) ||
        !(yield* Home.isServed(spec.pool))
      )
        return
      const home = yield* Home.homeOf(keyspace, spec.pool)
      const { archive, dryRun } = home.pool.spec.retention
      if (spec.stage === "Released") {
        const left = expiryOf(keyspace, home.pool) - (yield* Clock.currentTimeMillis)
        if (!(left <= 0)) return left > 0 ? yield* run.recheck(left) : undefined
        if (yield* isWanted(keyspace)) return yield* run.recheck("1 minute")
      }
      const isArchived = archive && spec.release?.recoverable && spec.stage !== "Expired"
      if (dryRun)
        return yield* run.event({
          reason: "WouldTombstone",
          message: `It would be ${isArchived ? "archived and " : ""}made a tombstone. ${unreclaimed(keyspace)}`,
        })
      if (spec.stage === "Released" && isArchived) {
        const begin = Effect.whenEffect(advanceTo(keyspace, "Archiving"), hasRoomToArchive(keyspace))
        return yield* Effect.zipRight(oneAtATime(begin), run.recheck("1 minute"))
      }
      if (isArchived) {
        if (status.state !== "ENABLED") return
        yield* writeArchive(home, keyspace, run)
        return count(spec.pool, "Archive")
      }
      if (spec.stage === "Archiving") yield* Archive.abandon(home, keyspace)
      if (spec.stage !== "Expired") return void (yield* advanceTo(keyspace, "Expired"))
      yield* Archive.finish(home, keyspace)
      yield* removeJobs(keyspace)
      yield* run.event({ reason: "Tombstoned", message: unreclaimed(keyspace) })
      yield* (yield* Kube).delete(Keyspace, keyspace)
      count(spec.pool, "Tombstone")
      yield* Effect.logInfo(
        `The keyspace ${metadata.name} of ${spec.claim?.namespace}/${spec.claim?.name} becomes a tombstone. ${unreclaimed(keyspace)}`,
      )
    }),
  })
}
