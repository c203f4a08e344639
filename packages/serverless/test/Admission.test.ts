import { expect } from "@effect/vitest"
import * as gateway from "@infra/gateway"
import { admissionRoutes, Branch, TiDBAutoscaling, TiDBPool } from "@infra/serverless"
import { Effect } from "effect"
import jsonPatch from "fast-json-patch"
import { documentsOf, withSpec } from "../../core/test/support/Examples.js"
import { after } from "../../core/test/support/Running.js"
import { examples, story, withTenant } from "./support/Tier.js"

const [scaling, branch, dump, load] = documentsOf("serverless-data")
const tenant = documentsOf("serverless").at(-1)

/** Asks the public routes, as the API server would on a create. */
const ask = (type, object) =>
  [...admissionRoutes, ...gateway.admissionRoutes]
    .find((route) => route.type === type && route.resource.kind === object.kind)
    .answer({ uid: "u", namespace: "default", operation: "CREATE", object })

const refusalOf = (object) => Effect.map(ask("validate", object), ({ status }) => status?.message)

const second = (object) => ({ ...object, metadata: { name: "second" } })

story("the tier's webhooks admit the examples, and name the fault in each bad object", withTenant(), function* () {
  for (const object of [
    examples.template,
    examples.pool,
    examples.stock,
    examples.gateway,
    tenant,
    scaling,
    branch,
    dump,
  ])
    expect(yield* refusalOf(object), object.kind).toBeUndefined()

  const to = (uri) => ({ target: { ...dump.spec.target, uri } })
  for (const [object, spec, problem] of [
    [examples.template, { cpu: "10m" }, /spec\.cpu.*at least 100m/],
    [examples.template, { config: { Security: {} } }, /spec\.config\.Security.*set by the manager/],
    [examples.pool, { template: "other" }, /spec\.template.*does not exist/],
    [examples.pool, { workers: { count: 3, cpu: 4000, memory: "16Gi" } }, /spec\.workers.*must fit/],
    [examples.stock, { pool: "other" }, /spec\.pool.*does not exist/],
    [examples.gateway, { memory: "1Mi" }, /spec\.memory.*at least 256Mi/],
    [second(examples.gateway), {}, /has the Gateway general already/],
    [tenant, { tier: "VIP" }, /spec\.tier.*must be Ordinary/],
    [branch, { parentTime: "2999-01-01T00:00:00Z" }, /must not be in the future/],
    [dump, to("s3://acme-exports/demo/?endpoint=https://storage.example.com"), /only the parameter region/],
    [load, {}, /spec\.branchName.*does not exist/],
  ])
    expect(yield* refusalOf(withSpec(object, spec))).toMatch(problem)
})

story("a pool's limits hold at admission, and a tenant with no pool is given one", withTenant(), function* ({ world }) {
  const unplaced = { ...second(tenant), spec: {} }
  const { patch } = yield* ask("mutate", unplaced)
  const placed = jsonPatch.applyPatch(unplaced, JSON.parse(Buffer.from(patch, "base64")), true, false).newDocument
  expect(placed.spec.pool).toBe("general")

  yield* world.apply(Branch, branch)
  yield* world.apply(TiDBAutoscaling, scaling)
  const spec = { perTenant: { branches: 1 }, allowedNamespaces: { matchLabels: { team: "other" } } }
  yield* after(world.patch(TiDBPool, examples.pool.metadata, { spec }))
  expect(yield* refusalOf(second(branch))).toMatch(/has 1 Branches, and its pool allows 1/)
  expect(yield* refusalOf(second(scaling))).toMatch(/is scaled by demo already/)
  expect(yield* refusalOf(placed)).toMatch(/does not allow the namespace default/)
  expect(yield* refusalOf(unplaced)).toMatch(/no TiDBPool of this region and tier allows/)
})
