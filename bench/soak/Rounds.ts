/** The same work again and again, on hosts that are left alive, and always back to the same objects. */

import { type Duration, Effect } from "effect"
import type { SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import * as Convergence from "./Convergence.js"
import * as Faults from "./Faults.js"
import type { Hosts } from "./Hosts.js"
import { type Level, levelOf } from "./Levels.js"
import * as Manifests from "./Manifests.js"
import { type Cloud, clouds, create, edit, isMain, mainOf } from "./Manifests.js"
import { Stage } from "./Stage.js"
import { insist, type Tenant } from "./Tenant.js"
import { describe, thingsOf } from "./World.js"

export type Series = Readonly<Record<"leader" | "standby", Array<Level>>>

type Task = Effect.Effect<void, SandboxError, Stage>

const clear = (tenant: Tenant, limit: Duration.DurationInput): Task =>
  tenant.until("the rounds' objects did not go", limit, (world) => {
    const extra = thingsOf(world).filter(({ name }) => !isMain(name))
    return extra.length > 0
      ? Effect.as(tenant.removeAll(extra), extra.map(describe))
      : Convergence.differences(world, tenant.history)
  })

/** Makes one of every kind, and deletes it all. The Cluster is on the Network that stays, as most are. */
const round = (tenant: Tenant, cloud: Cloud, index: number, limit: Duration.DurationInput): Task =>
  Effect.gen(function* () {
    const main = mainOf(cloud)
    const named = (what: string) => `${cloud}-round-${index}-${what}`
    const [spare, cluster] = [named("spare"), named("cluster")]
    const settle = tenant.until(`round ${index} did not converge`, limit, (world) =>
      Convergence.differences(world, tenant.history),
    )
    yield* insist([
      ...Manifests.platform(spare),
      Manifests.network(spare, spare),
      create("NetworkPeer", named("peer"), { source: main, target: spare }),
      Manifests.cluster(cluster, main, { version: Manifests.versions[2] }),
      Manifests.backup(named("backup"), main),
      create("Restore", named("restore"), { clusterName: cluster, backupName: named("backup") }),
      Manifests.dataImport(named("import"), cluster, "Logical"),
      Manifests.ticdc(named("cdc"), main, main),
      edit("Cluster", cluster, { passwordRevision: 1 }),
    ])
    yield* settle
    yield* clear(tenant, limit)
  })

export const run = (
  tenant: Tenant,
  hosts: Hosts,
  {
    rounds,
    limit,
    series,
  }: { readonly rounds: number; readonly limit: Duration.DurationInput; readonly series: Series },
): Task =>
  Effect.gen(function* () {
    const { note } = yield* Stage
    yield* insist(clouds.map((cloud) => edit("Cluster", mainOf(cloud), { paused: false, backup: null })))
    yield* clear(tenant, limit)
    for (let index = 1; index <= rounds; index++) {
      const work = round(tenant, index % 2 ? "aws" : "gcp", index, limit)
      // Faults without an end would meet each retry, and so drive a backoff up to minutes.
      const end = performance.now() + 10_000
      const faults = Faults.spoilClouds(["throttle", "lose-reply"], 4, () => performance.now() > end)
      // After a cut, every watch must be opened anew, and the old ones let go.
      const cut = Effect.sync(() => hosts.relays.map((relay) => relay.cut()))
      yield* Effect.all([cut, work, faults], { concurrency: "unbounded" })
      // Idle connections to the clouds last five seconds.
      yield* Effect.sleep("4 seconds")
      const roles = yield* hosts.roles
      const [leader, standby] = yield* Effect.all([levelOf(roles.leader), levelOf(roles.standby)], { concurrency: 2 })
      series.leader.push(leader)
      series.standby.push(standby)
      yield* note(`after round ${index}: ${JSON.stringify({ leader, standby })}`)
    }
  })
