import { Account, Controller, Kube, Namespace, Owner, Rbac, Secret } from "@infra/core"
import { awaitUnused, Conventions, heldParent, notReady } from "@infra/core/internal"
import { Clock, Effect } from "effect"
import { labels } from "../api/Common.js"
import { Keyspace } from "../api/Keyspace.js"
import { NodeScore } from "../api/NodeScore.js"
import * as Rules from "../api/Rules.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { TiDBPool } from "../api/TiDBPool.js"
import * as Home from "../pools/Home.js"
import { keyspacesOf } from "./Binding.js"
import { byAge } from "./Find.js"
import { retire, serve } from "./Life.js"
import type { Party } from "./Scene.js"
import { seed } from "./Seed.js"

const shared = {
  permissions: [
    ...Home.permissions,
    ...[Account, Namespace, Keyspace, ServerlessCluster, Branch, NodeScore].map(Rbac.read),
    Rbac.allow(Keyspace, ["create", "patch"]),
    Rbac.allow(Branch, ["delete"]),
    Rbac.write(Secret),
  ],
  // A new keyspace's first pod makes its system tables.
  timeout: "8 minutes",
} as const

/** What decides whether a tenant may have a keyspace is not asked again of one that has. */
const isNew = (party: Party) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => keyspacesOf(kube, party)),
    ({ length }) => length === 0,
  )

const labelsAround = ({ metadata }: ServerlessCluster) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.get(Namespace, { name: metadata.namespace ?? "" })),
    (found) => found?.metadata.labels,
  )

export const clusters = (intervalMillis: number): Controller.Controller<Home.Services> =>
  Controller.make(ServerlessCluster, {
    ...Home.conventions<ServerlessCluster>(({ spec }) => spec.pool),
    ...shared,

    apply: Effect.fn("ServerlessCluster.apply")(function* (given, run) {
      const name =
        given.spec.pool ?? Rules.choosePool(given, yield* (yield* Kube).list(TiDBPool), yield* labelsAround(given))
      if (!name) return yield* Conventions.refuse([Rules.noPool])
      const tenant = yield* Conventions.withDefaults(given, run, Rules.clusterDefaults(name))
      const party = { kind: ServerlessCluster, tenant, run, owner: yield* Owner.of(ServerlessCluster, tenant) }
      const pool = yield* heldParent(tenant, TiDBPool, name)
      if (yield* isNew(party)) yield* Conventions.refuse(Rules.checkPool(tenant, pool, yield* labelsAround(tenant)))
      const home = yield* Home.homeOf(tenant, name)
      yield* serve({ ...party, home, limits: tenant.spec.limits, revision: 0 }, intervalMillis)
    }),

    cleanup: Effect.fn("ServerlessCluster.cleanup")(function* (tenant, run) {
      const { namespace, name } = tenant.metadata
      const [kube, family] = [yield* Kube, { namespace, where: { "spec.clusterName": name } }]
      // Unlike other children they go with it, since each can be recovered.
      for (const branch of yield* kube.list(Branch, family)) yield* kube.delete(Branch, branch)
      yield* awaitUnused(Branch, family)
      yield* retire({ kind: ServerlessCluster, tenant, run, owner: yield* Owner.of(ServerlessCluster, tenant) })
    }),
  })

const admit = (branch: Branch, parent: ServerlessCluster, pool: TiDBPool) =>
  Effect.gen(function* () {
    const all = yield* (yield* Kube).list(Branch, {
      namespace: branch.metadata.namespace,
      where: { "spec.clusterName": parent.metadata.name },
    })
    yield* Conventions.refuse(
      Rules.checkBranchCount(branch, all.filter((other) => byAge(other, branch) < 0).length, pool),
    )
  })

export const branches = (intervalMillis: number): Controller.Controller<Home.Services> =>
  Controller.make(Branch, {
    ...Home.conventions<Branch>(({ metadata }) => metadata.labels?.[labels.pool]),
    ...shared,

    apply: Effect.fn("Branch.apply")(function* (given, run) {
      const parent = yield* heldParent(given, ServerlessCluster, given.spec.clusterName)
      const { pool } = parent.spec
      if (!pool) return yield* notReady(ServerlessCluster, parent)
      const marks = { ...Rules.childDefaults(given).metadata.labels, [labels.pool]: pool }
      const tenant = yield* Conventions.withDefaults(given, run, { metadata: { labels: marks } })
      if (!(yield* Home.isServed(pool))) return yield* notReady(ServerlessCluster, parent)
      const party = { kind: Branch, tenant, run, owner: yield* Owner.of(Branch, tenant) }
      const home = yield* Home.homeOf(tenant, pool)
      if (yield* isNew(party)) yield* admit(tenant, parent, home.pool)

      const fill = Effect.fnUntraced(function* (keyspace: Keyspace) {
        yield* Conventions.refuse(Rules.checkParentTime(tenant, parent, yield* Clock.currentTimeMillis))
        const { keyspace: from } = parent.status
        return yield* from
          ? seed(home, keyspace, { keyspace: from, time: tenant.spec.parentTime })
          : notReady(ServerlessCluster, parent)
      })
      const scene = { ...party, home, limits: parent.spec.limits, revision: tenant.spec.resetRevision }
      return { snapshotTime: (yield* serve(scene, intervalMillis, fill)).spec.snapshotTime }
    }),

    cleanup: Effect.fn("Branch.cleanup")(function* (tenant, run) {
      yield* retire({ kind: Branch, tenant, run, owner: yield* Owner.of(Branch, tenant) })
    }),
  })
