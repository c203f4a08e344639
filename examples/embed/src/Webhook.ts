import { Kube, Namespace, Rbac } from "@infra/core"
import { routesOf } from "@infra/webhooks"
import { Effect } from "effect"
import { ApiKey } from "./ApiKey.js"

const trusted = "keys.example.com/trusted"

export const routes = routesOf(ApiKey, {
  permissions: [Rbac.read(Namespace)],

  defaults: ({ metadata, spec }) => Effect.succeed({ spec: { team: spec.team ?? metadata.namespace } }),

  validate: Effect.fn(function* ({ metadata, spec }) {
    if (!spec.scopes.includes("admin")) return { faults: [] }
    const namespace = yield* (yield* Kube).live.get(Namespace, { name: metadata.namespace ?? "" })
    const problem = `may hold admin only in a namespace labelled ${trusted}=true`
    const allowed = namespace?.metadata.labels?.[trusted] === "true"
    return { faults: allowed ? [] : [{ field: "spec.scopes", value: spec.scopes, problem }] }
  }),
})
