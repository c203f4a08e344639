import type { Kube } from "@infra/core"
import type { Route } from "@infra/webhooks"
import { type Judge, judgeOf, routesTo } from "@infra/webhooks/internal"
import { Export, ServerlessImport } from "../api/Jobs.js"
import { Keyspace, KeyspacePoolConfig } from "../api/Keyspace.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { TiDBServerTemplate } from "../api/TiDBServerTemplate.js"
import * as Rulebooks from "./Rulebooks.js"

export const judges: ReadonlyArray<Judge<Kube>> = [
  judgeOf(TiDBServerTemplate, Rulebooks.template),
  judgeOf(TiDBPool, Rulebooks.pool),
  judgeOf(KeyspacePoolConfig, Rulebooks.ofPool),
  judgeOf(Keyspace, Rulebooks.ofPool),
  judgeOf(ServerlessCluster, Rulebooks.cluster),
  judgeOf(Branch, Rulebooks.branch),
  judgeOf(TiDBAutoscaling, Rulebooks.autoscaling),
  judgeOf(Export, Rulebooks.job),
  judgeOf(ServerlessImport, Rulebooks.job),
]

/** The webhooks of the group, for `serve` of `@infra/webhooks`. */
export const routes: ReadonlyArray<Route<Kube>> = judges.flatMap(routesTo)
