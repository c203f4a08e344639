import { Kube, Rbac } from "@infra/core"
import { Rules as Core } from "@infra/core/internal"
import { TiDBPool } from "@infra/serverless"
import type { Route } from "@infra/webhooks"
import { type Judge, judgeOf, Lookup, routesTo } from "@infra/webhooks/internal"
import { Effect } from "effect"
import { Gateway } from "./Gateway.js"
import * as Rules from "./Rules.js"

export const judge: Judge<Kube> = judgeOf(Gateway, {
  permissions: [Rbac.read(TiDBPool), Rbac.read(Gateway)],
  defaults: (object, before) => Effect.succeed(Lookup.withInstanceId({}, object, before)),
  validate: Lookup.confirmed(function* (object: Core.Proposed<Gateway>, before?: Core.Proposed<Gateway>) {
    const own = [...Core.sameInstance(object.metadata, before?.metadata), ...Rules.check(object)]
    if (before) return { faults: own }
    const { pool } = object.spec
    const all = yield* (yield* Kube).list(Gateway, { where: { "spec.pool": pool } })
    return {
      faults: [
        ...own,
        ...Lookup.checkParent(
          { field: "spec.pool", value: pool, creating: true },
          "the TiDBPool",
          yield* Lookup.find(TiDBPool, { name: pool }),
        ),
        ...Rules.checkRival(
          object,
          all.find(({ metadata }) => metadata.name !== object.metadata.name),
        ),
      ],
    }
  }),
})

/** The Gateway's webhooks, for `serve` of `@infra/webhooks`. */
export const routes: ReadonlyArray<Route<Kube>> = routesTo(judge)
