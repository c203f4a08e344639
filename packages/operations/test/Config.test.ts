import { it } from "@effect/vitest"
import { Cluster, labels } from "@infra/core"
import { Audit } from "@infra/core/internal"
import { explore, World } from "@infra/core/testing"
import { Compliance, ConfigSource } from "@infra/operations"
import { Effect, Either, Layer, Schema } from "effect"
import { expect, test } from "vitest"
import { examples } from "../../core/test/support/Examples.js"
import { apply, messageOf, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after } from "../../core/test/support/Running.js"
import { problemsOf } from "../src/config/Compliance.js"
import { make } from "../src/config/Controller.js"
import { Git, GitError } from "../src/config/git/Port.js"
import * as Shelf from "../src/config/Shelf.js"

const git = World.state("git", () => ({ sha: "", text: "", isDown: false }))
const audited = World.state("the audit log", () => new Set())
const push = (sha, text) => Effect.map(git, (state) => void Object.assign(state, { sha, text }))

const layer = Layer.merge(
  Layer.effect(
    Git,
    Effect.map(git, (state) => {
      const headOf = () =>
        Effect.suspend(() => (state.isDown ? new GitError({ message: "it is down" }) : Effect.succeed(state.sha)))
      const snapshotOf = (sha) => ({
        commit: { sha, author: "Ops <ops@example.com>", time: "2030-01-01T00:00:00Z" },
        file: Either.right(Buffer.from(state.text)),
      })
      return { headOf, read: () => Effect.map(headOf(), snapshotOf) }
    }),
  ),
  Layer.effect(
    Audit.Audit,
    Effect.map(audited, (lines) => ({
      record: ({ verdict, commit, affected = [] }) =>
        Effect.sync(() => void lines.add(`${verdict} ${commit} ${affected}`.trim())),
    })),
  ),
)

const controllers = [make("default")]
const source = (compliance = {}, spec = {}) =>
  apply(ConfigSource, "fleet", { repository: "https://git.example.com/c.git", compliance, ...spec })
const cluster = (name, spec = {}) => ({
  metadata: { namespace: "default", name, labels: { [labels.providerType]: "aws" } },
  spec: { ...examples.cluster.spec, ...spec },
})
const status = statusOf(ConfigSource, "fleet")
const served = Effect.gen(function* () {
  const found = yield* (yield* World).get(ConfigSource, { name: "fleet" })
  return (yield* Shelf.open(found, "default")).last?.document
})

const forOrders = "defaults: {}\nclusters: {default/orders: {settings: {tidb: {log: {level: warn}}}}}"
const scene = (world) =>
  Effect.all([
    world.apply(Cluster, cluster("orders")),
    world.apply(Cluster, cluster("old", { version: "v7.5.1" })),
    push("a", forOrders),
    source(),
  ])

const story = (name, body) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      const program = yield* world.start(controllers, layer)
      yield* after(scene(world))
      yield* Effect.gen(() => body({ world, program }))
    }).pipe(Effect.provide(World.layer)),
  )

story(
  "a commit is served with its author and the Clusters that it changes, and rest costs no write",
  function* ({ world }) {
    expect(yield* status).toMatchObject({
      commit: { sha: "a", author: "Ops <ops@example.com>" },
      affected: { count: 1, names: ["default/orders"] },
    })
    yield* after(push("b", `${forOrders}\n# a comment`))
    yield* after(push("c", `${forOrders}\nversions: {v7.5: {images: {pd: mirror/pd}}}`))
    expect([...(yield* audited)]).toEqual(["accepted a default/orders", "accepted b", "accepted c default/old"])
    const before = yield* world.sideEffects
    yield* after()
    expect(yield* world.sideEffects).toEqual(before)
  },
)

story(
  "a bad commit is rejected whole, and the last good one outlasts a restart and an outage",
  function* ({ program }) {
    const good = yield* served
    const bomb = `defaults: {settings: {tidb: {a: &a "${"x".repeat(1 << 20)}", b: *a, c: *a, d: *a, e: *a}}}`
    for (const [text, problem] of [
      ["defaults: {images: {pd: mirror/pd}, setings: {}}", "defaults.setings: is unexpected"],
      ["defaults: [", "not valid YAML"],
      ["", "defaults: is missing"],
      [bomb, "larger than 4 MiB as JSON"],
    ]) {
      yield* after(push(`bad-${text.length}`, text), program.crash)
      expect([yield* stateOf(ConfigSource, "fleet"), yield* served]).toEqual(["Failed CommitRejected", good])
      expect(yield* messageOf(ConfigSource, "fleet")).toContain(problem)
    }
    yield* after(
      Effect.map(git, (state) => Object.assign(state, { isDown: true })),
      program.crash,
    )
    expect([yield* stateOf(ConfigSource, "fleet"), yield* served]).toEqual(["Normal GitError", good])
    yield* after(
      Effect.map(git, (state) => Object.assign(state, { isDown: false })),
      push("d", "defaults: {}"),
    )
    expect([yield* served, (yield* status).rejected]).toEqual([{ defaults: {} }, undefined])
  },
)

story("a change of the rules judges the same commit again, and names the Clusters that break them", function* () {
  yield* after(source({ allowedVersions: ["v8.5"], forbiddenSettings: [{ component: "tidb", key: "log" }] }))
  expect(yield* status).toMatchObject({
    commit: { sha: "a" },
    rejected: { sha: "a" },
    nonCompliant: { names: ["default/old"] },
  })
  yield* after(source())
  const { rejected, nonCompliant, affected } = yield* status
  expect([rejected, nonCompliant, affected.count]).toEqual([undefined, undefined, 1])
})

it.live("taking a commit survives a fault at every side effect, and is always audited", () =>
  explore({
    name: "a new commit",
    controllers,
    layer,
    quiet: "3 minutes",
    given: scene,
    when: () => push("b", "defaults: {images: {pd: mirror/pd}}"),
    expect: () =>
      Effect.gen(function* () {
        expect([(yield* status).commit.sha, yield* served]).toEqual([
          "b",
          { defaults: { images: { pd: "mirror/pd" } } },
        ])
        expect(yield* audited).toContain("accepted b default/old,default/orders")
      }),
  }),
)

const rules = {
  allowedVersions: ["8.5", "v7.5.2"],
  forbiddenSettings: [
    { component: "tidb", key: "security" },
    { component: "tikv", key: "log.level", values: ["debug"] },
  ],
  requiredSettings: [
    { component: "pd", key: "replication.max-replicas", value: 3 },
    { component: "tidb", key: "log.level" },
  ],
}
const base = { defaults: { settings: { tidb: { log: { level: "info" } } } } }
const within = (settings) => ({ ...base, namespaces: { shop: { settings } } })

test.each([
  [base, []],
  [within({ tikv: { log: { level: "info" } }, tidb: { "security-level": 1, log: { level: "warn" } } }), []],
  [{ ...base, versions: { "v7.5": {}, "8.5.7": {}, "v6.1": {} } }, []],
  [{ ...base, versions: { "v8.50": {} } }, ["versions.v8.50: is not of 8.5, v7.5.2"]],
  [{ defaults: {} }, ["defaults.settings.tidb.log.level: must be set"]],
  [within({ tidb: { Security: { x: "hush" } } }), ["namespaces.shop.settings.tidb.Security.x: is forbidden"]],
  [within({ tikv: { "log.level": "DEBUG" } }), ["namespaces.shop.settings.tikv.log.level: has a forbidden value"]],
  [within({ tidb: { log: "off" } }), ["namespaces.shop.settings.tidb.log: must leave log.level set"]],
  [
    within({ pd: { replication: { "max-replicas": 1 } } }),
    ["namespaces.shop.settings.pd.replication.max-replicas: must leave replication.max-replicas 3"],
  ],
  [
    within({ pd: { replication: { "max-replicas": { x: 1 } } } }),
    ["namespaces.shop.settings.pd.replication.max-replicas.x: must leave replication.max-replicas 3"],
  ],
])("the rules judge the document %j", (document, problems) =>
  expect(problemsOf(rules, document, [{ spec: { version: "v6.1.7" }, status: {} }])).toEqual(problems),
)

it.scoped("admission refuses only a Cluster's new faults, and only by the sources that are for it", () =>
  Effect.gen(function* () {
    const { validate } = Compliance.enforcedBy({ validate: () => Effect.succeed({ faults: [] }) })
    const fields = (...objects) => Effect.map(validate(...objects), ({ faults }) => faults.map(({ field }) => field))
    const debugging = { tikv: { ...examples.cluster.spec.tikv, config: { log: { level: "debug" } } } }
    const [old, worse] = [cluster("a", { version: "7.1.0" }), cluster("a", { version: "v7.1.0", ...debugging })]
    yield* after(source(rules))
    expect(yield* fields(worse)).toEqual(["spec.version", "spec.tikv.config.log.level"])
    expect(yield* fields(worse, old)).toEqual(["spec.tikv.config.log.level"])
    expect(yield* fields(cluster("a", { version: "v7.5.1" }), old)).toEqual(["spec.version"])
    yield* after(source(rules, { providerTypes: ["gcp"] }))
    expect(yield* fields(worse)).toEqual([])
  }).pipe(Effect.provide(World.layer)),
)

test.each([
  [
    "repository",
    [
      "--upload-pack=x",
      "ext::sh -c x",
      "ssh://host/r",
      "https://me:hush@host/r",
      "https://-host/r",
      "/srv/r",
      "https://host/r?x",
    ],
  ],
  ["branch", ["--force", "-b", "a..b", "../x", "a/", "a/.b", "a b", "a\nb", "a:b", ""]],
  ["path", ["/etc/passwd", "../x", "a/../b", "a//b", "./a", "-a", "a\\b", ""]],
])("a %s that could be taken for something else is refused", (field, values) => {
  const isSpec = (spec) =>
    Either.isRight(Schema.decodeEither(ConfigSource.schema)({ spec: { repository: "file:///srv/r.git", ...spec } }))
  expect(isSpec({ branch: "release/v1.2", path: ".config/tidb.yaml" })).toBe(true)
  expect(values.filter((value) => isSpec({ [field]: value }))).toEqual([])
})
