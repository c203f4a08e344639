import { Controller, Kube, Rbac } from "@infra/core"
import { Jobs, millisOf } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import { permissions } from "./Collector.js"
import { dayOf, folderOf } from "./Files.js"

const day = 86_400_000

/** Deletes each day's records once its last is older than the pool's retention. */
export const controller: Controller.Controller<Home.Services> = Controller.plain(TiDBPool, {
  name: "audit-retention",
  permissions: [...permissions, Rbac.allow(TiDBPool, ["patch"], "status")],

  reconcile: Effect.fn("TiDBPool.expireAudit")(function* (pool, run) {
    const { metadata, spec, status } = pool
    if (!spec.audit || !(yield* Home.isTended(pool))) return
    const [kube, now] = [yield* Kube, yield* Clock.currentTimeMillis]
    const first = status.auditKeptSince
    if (!first) return void (yield* kube.patchStatus(TiDBPool, pool, { auditKeptSince: dayOf(now - day) }))
    const left = Date.parse(first) + day + millisOf(spec.audit.retention) - now
    if (left > 0) return yield* run.recheck(left)
    const home = yield* Home.homeOf(pool, metadata.name)
    yield* (yield* Jobs.storeOf(home.target.site)).empty(folderOf(home, first))
    yield* kube.patchStatus(TiDBPool, pool, { auditKeptSince: dayOf(Date.parse(first) + day) })
    yield* run.recheck(0)
  }),
})
