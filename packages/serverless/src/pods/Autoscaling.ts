import { Controller, Kube, Rbac, Stalled } from "@infra/core"
import { Conventions, notReady } from "@infra/core/internal"
import { Effect } from "effect"
import * as Rules from "../api/Rules.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { TiDBAutoscaling } from "../api/TiDBAutoscaling.js"
import * as Home from "../pools/Home.js"
import { scalingOf, subjectOf } from "../tenants/Find.js"
import * as Pod from "./Pod.js"

/** It only reports. The pods' own controller does the scaling, also for tenants that have no such object. */
export const controller: Controller.Controller<Home.Services> = Controller.make(TiDBAutoscaling, {
  ...Home.conventions<TiDBAutoscaling>(() => undefined),
  permissions: [...Home.permissions, Rbac.read(ServerlessCluster), Rbac.read(Branch)],
  events: "warnings",

  apply: Effect.fn("TiDBAutoscaling.apply")(function* (given, run) {
    const scaling = yield* Conventions.withDefaults(given, run, Rules.childDefaults(given))
    const { kind, tenant, pool } = yield* subjectOf(scaling)
    const first = yield* scalingOf(yield* Kube, { ...tenant.metadata, kind: kind.kind })
    if (first && first.metadata.uid !== scaling.metadata.uid)
      return yield* new Stalled({
        reason: "Duplicate",
        message: `TiDBAutoscaling ${first.metadata.name} is older, and holds; delete one`,
      })
    const { keyspace } = tenant.status
    if (!keyspace || !pool) return yield* notReady(kind, tenant)
    return { replicas: (yield* Pod.podsOf(yield* Home.homeOf(scaling, pool), keyspace)).filter(Pod.isServing).length }
  }),
})
