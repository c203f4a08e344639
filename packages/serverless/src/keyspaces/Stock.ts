import { Controller, type Installation, isConflict, isReady, Json, Kube, Rbac, Waiting } from "@infra/core"
import { heldParent } from "@infra/core/internal"
import { Effect } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace, KeyspacePoolConfig } from "../api/Keyspace.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { conventions } from "../pools/Home.js"

/** PD takes 20 characters, and never the same name twice. A uid is never used again, even after a restore. */
export const nameFor = (uid: string, serial: number): string => `k${Json.digest([uid, serial]).slice(0, 19)}`

export const freeIn = (
  pool: string,
): { readonly labels: Readonly<Record<string, string>>; readonly where: { readonly "spec.stage": string } } => ({
  where: { "spec.stage": "Free" },
  labels: { [labels.pool]: pool },
})

/** Keeps a pool's free Keyspaces topped up. They outlast it, since a tenant may be taking one at any moment. */
export const controller: Controller.Controller<Kube | Installation> = Controller.make(KeyspacePoolConfig, {
  ...conventions<KeyspacePoolConfig>(({ spec }) => spec.pool),
  permissions: [Rbac.read(TiDBPool), Rbac.read(Keyspace), Rbac.allow(Keyspace, ["create"])],
  events: "warnings",

  apply: Effect.fn("KeyspacePoolConfig.apply")(function* (config, run) {
    const [kube, { pool, free }] = [yield* Kube, config.spec]
    const { metadata } = yield* heldParent(config, TiDBPool, pool)
    if (metadata.deletionTimestamp)
      return yield* new Waiting({ reason: "TiDBPoolDeleting", message: `TiDBPool ${pool} is being deleted` })
    const stock = (yield* kube.list(Keyspace, freeIn(pool))).filter(({ metadata }) => !metadata.deletionTimestamp)
    // The reply to the last one may have been lost, and the cache not have it yet.
    const last = { name: nameFor(config.metadata.uid, run.status().made ?? 0) }
    const isUnseen = stock.length < free && !(yield* kube.get(Keyspace, last)) && (yield* kube.live.get(Keyspace, last))
    for (let count = stock.length + (isUnseen ? 1 : 0); count < free; count++) {
      // The number is used up first, so that the name of one that has come and gone is never taken again.
      const made = (run.status().made ?? 0) + 1
      yield* run.save({ made })
      const draft = {
        metadata: { name: nameFor(config.metadata.uid, made), labels: { [labels.pool]: pool } },
        spec: { pool },
      }
      yield* Effect.catchIf(kube.create(Keyspace, draft), isConflict, () => Effect.void)
    }
    const ready = stock.filter(isReady).length
    if (ready < free)
      return yield* new Waiting({ reason: "Filling", message: `${ready} of ${free} free Keyspaces are ready` })
  }),
})
