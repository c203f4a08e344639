import { expect } from "@effect/vitest"
import { Branch, Export, Keyspace, ServerlessCluster, TiDBPool } from "@infra/serverless"
import { Effect, TestClock } from "effect"
import { apply, databaseOf, get, remove, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after, inCloud } from "../../core/test/support/Running.js"
import { methods as operations } from "../src/grpc/Operations.js"
import { alertsOf } from "../src/watch/Alerts.js"
import { methods as workload } from "../src/worker/Protocol.js"
import { layer } from "./support/StandIns.js"
import {
  addKeys,
  addTenant,
  callOf,
  connects,
  inPd,
  keyspaceOf,
  open,
  podStates,
  stages,
  statesInPd,
  story,
  withTenant,
} from "./support/Tier.js"

const workOf = (name = "demo") =>
  Effect.map(
    Effect.flatMap(keyspaceOf(name), (keyspace) => statusOf(Keyspace, keyspace)),
    ({ work }) => work,
  )

story(
  "sleeping tenants are woken in turn, each for its time, also across a crash",
  open({ idleAfter: "30s", background: { every: "1h", duration: "2m", concurrency: 1 } }),
  function* ({ program }) {
    const names = ["a", "b", "c"]
    yield* after(...names.map((name) => addTenant(name)))
    yield* TestClock.adjust("40 minutes")
    const counts = []
    for (let look = 0; look < 40; look++) {
      if (look === 14) yield* program.crash
      yield* TestClock.adjust("30 seconds")
      counts.push((yield* Effect.forEach(names, workOf)).filter((work) => work?.until).length)
    }
    expect([Math.max(...counts), counts.filter(Boolean).length >= 12, yield* podStates]).toEqual([1, true, []])
    for (const name of names)
      expect(yield* workOf(name)).toEqual({ startedAt: expect.any(String), doneAt: expect.any(String) })
  },
)

story("a schema change keeps its tenant awake after the client has left", open(), function* () {
  yield* Effect.all([addTenant(), TestClock.adjust("1 minute"), inPd({ load: { ddlJobs: 1 } }), after()])
  expect(yield* podStates).toEqual(["active"])
  yield* after(inPd({ load: {} }))
  expect(yield* podStates).toEqual([])
})

story("what TiDB registers wakes its tenant, until it is recycled", withTenant(), function* () {
  const header = { keyspaceName: yield* keyspaceOf() }
  const tell = (name, request = {}) => callOf(workload[name], { header, ...request })
  yield* tell("RegisterAutoAnalyze", { taskId: "18446744073709551615" })
  for (const deletionTs of ["9007199254740992", "9007199254740993"]) yield* tell("RegisterGC", { deletionTs })
  yield* Effect.all([
    tell("RegisterTTLTask", { tableId: "7" }),
    tell("RegisterBgTask", { globalTaskId: "3", subTaskId: "1" }),
    TestClock.adjust("1 minute"),
  ])
  expect(yield* podStates).toEqual(["active"])
  yield* Effect.all([
    tell("RecycleAutoAnalyze", { taskId: "18446744073709551615" }),
    tell("RecycleGC", { safePoint: "9007199254740992" }),
    tell("RecycleBgTask", { globalTaskId: "3" }),
  ])
  expect(Object.keys((yield* workOf()).tasks)).toEqual(["gc.9007199254740993"])
  expect(yield* tell("RegisterGC", { header: { keyspaceName: "unknown" } })).toMatchObject({
    error: { type: "UNKNOWN" },
  })
})

const recover = (keyspace) => Effect.provide(callOf(operations.RecoverTenant, { pool: "general", keyspace }), layer)

story(
  "a deleted tenant and its Branch are disabled, and come back with their data within the grace",
  withTenant({ retention: { grace: "1h" } }),
  function* () {
    yield* after(apply(Branch, "b", { clusterName: "demo" }))
    const before = [yield* keyspaceOf(), yield* keyspaceOf("b", Branch)]
    yield* after(remove(ServerlessCluster, "demo"))
    expect([yield* stateOf(Branch, "b"), yield* statesInPd]).toEqual(["Gone", ["DISABLED", "DISABLED"]])
    yield* after(...before.map(recover))
    yield* TestClock.adjust("1 hour")
    expect([
      yield* keyspaceOf(),
      yield* keyspaceOf("b", Branch),
      yield* connects(),
      yield* connects("b", Branch),
    ]).toEqual([...before, true, true])
    expect(yield* Effect.flip(recover(before[0]))).toMatchObject({ code: "FAILED_PRECONDITION" })
  },
)

story(
  "after the grace a dry run only tells, and a real one archives, tombstones and says what stays",
  withTenant({ retention: { grace: "5m", archive: true, dryRun: true } }),
  function* ({ world }) {
    yield* after(
      addTenant("kept"),
      addKeys,
      apply(Export, "e", {
        clusterName: "demo",
        target: { uri: "s3://theirs/x/", credentialsSecretRef: { name: "keys" } },
      }),
    )
    const keyspace = yield* keyspaceOf()
    yield* after(remove(ServerlessCluster, "demo"))
    expect([yield* stages, (yield* world.events).join()]).toEqual([
      ["Released", "Serving"],
      expect.stringContaining("WouldTombstone"),
    ])
    yield* after(world.patch(TiDBPool, { name: "general" }, { spec: { retention: { dryRun: false } } }))
    expect([yield* stages, yield* statesInPd, yield* get(Export, "e")]).toEqual([
      ["Serving"],
      ["ENABLED", "TOMBSTONE"],
      undefined,
    ])
    expect((yield* inCloud("file")).map(([name]) => name).join()).toContain(
      `/archives/default/demo/${keyspace}/backupmeta`,
    )
    expect((yield* world.events).join()).toMatch(/Tombstoned.*prefix 78000001 .*not reclaimed/)
  },
)

story(
  "archives take turns, and a failed one is told of and holds its keyspace until it is no longer asked for",
  open({ idleAfter: "30s", retention: { grace: "1s", archive: true } }),
  function* ({ world }) {
    const names = ["a", "b", "c", "d", "e"]
    const retain = (retention) => world.patch(TiDBPool, { name: "general" }, { spec: { retention } })
    yield* after(...names.map((name) => addTenant(name)))
    yield* after(databaseOf("shared", { br: "slow" }), ...names.map((name) => remove(ServerlessCluster, name)))
    expect(yield* stages).toEqual([...Array(4).fill("Archiving"), "Released"])
    yield* after(databaseOf("shared", { br: "failing" }))
    expect(alertsOf(yield* get(TiDBPool, "general"), [], yield* world.list(Keyspace))).toMatchObject([
      { name: "ArchiveFailed" },
    ])
    yield* after(retain({ archive: false, dryRun: true }))
    expect(yield* stages).toEqual(Array(5).fill("Archiving"))
    yield* after(retain({ dryRun: false }))
    expect([yield* stages, yield* statesInPd]).toEqual([[], Array(5).fill("TOMBSTONE")])
  },
)

story(
  "a keyspace that a tenant serves from is never cleaned, whatever its stage says",
  withTenant({ retention: { grace: "1s" } }),
  function* ({ world }) {
    const release = { at: "2001-01-01T00:00:00Z", recoverable: false }
    yield* after(world.patch(Keyspace, { name: yield* keyspaceOf() }, { spec: { stage: "Released", release } }))
    expect([yield* stages, yield* statesInPd]).toEqual([["Released"], ["DISABLED"]])
  },
)
