import { Effect, Either, TestClock, TestContext } from "effect"
import { expect, it } from "vitest"
import * as Options from "../src/br/Options.js"
import * as Times from "../src/br/Times.js"
import * as ApiVersion from "../src/keyspaces/ApiVersion.js"
import * as Groups from "../src/keyspaces/Groups.js"
import * as History from "../src/keyspaces/History.js"
import * as Keyspaces from "../src/keyspaces/Keyspaces.js"
import * as Usage from "../src/keyspaces/Usage.js"
import * as Pd from "../src/tidb/Pd.js"
import { metadataOf } from "./Objects.js"

const fresh = Pd.initial("seed", 3)
const v1: Pd.State = { ...fresh, stores: [{ id: "1", role: "tikv", podName: "p", claim: "c", stage: "Serving" }] }
const v2: Pd.State = { ...v1, apiVersion: 2 }

const clientOf = (base: string, first = v2, usage = Usage.make()) => {
  let [state, now] = [first, 0]
  return (method: string, target: string, body?: unknown) => {
    const { pathname: path, searchParams: query } = new URL(base + target, "http://pd")
    const call = { method, path, query, body: JSON.stringify(body) ?? "" }
    const outcome = Keyspaces.answer(state, call, ++now) ?? Groups.answer(state, call, usage)
    state = outcome?.state ?? state
    const text = `${outcome?.reply.body}`
    return [outcome?.reply.status, outcome?.reply.headers["content-type"] ? JSON.parse(text) : text]
  }
}
const keyspaces = (state?: Pd.State) => clientOf("/pd/api/v2/keyspaces", state)
const refusal = (status: number, words: string) => [status, expect.stringContaining(words)]

it("answers 500 for a keyspace that is missing, taken or badly named", () => {
  const call = keyspaces()
  expect(call("GET", "/a")).toEqual(refusal(500, "keyspace does not exist"))
  const meta = { id: 1, name: "a", state: "ENABLED", created_at: 2, state_changed_at: 2 }
  expect([call("POST", "", { name: "a" }), call("GET", "/id/1")]).toEqual(Array(2).fill([200, meta]))
  expect(call("POST", "", { name: "a" })).toEqual(refusal(500, "keyspace already exists"))
  for (const name of ["", "a.b", "x".repeat(21), "DEFAULT"]) {
    expect(call("POST", "", { name })).toEqual(refusal(500, "illegal keyspace name"))
  }
})

it("makes keyspaces only once a TiKV with API v2 has joined", () => {
  expect(keyspaces(fresh)("POST", "", { name: "a" })).toEqual(refusal(500, "ErrNotBootstrapped"))
  expect(keyspaces(v1)("POST", "", { name: "a" })).toEqual(refusal(500, "api-version = 2"))
})

it("fixes the API version at TiKV's first start", () => {
  const config = "[storage]\napi-version = 2\nenable-ttl = true"
  const starts = (text: string, state: Pd.State) => Either.getOrUndefined(ApiVersion.check(text, state))
  expect([fresh, v1, v2].map((state) => starts(config, state))).toEqual([2, undefined, 2])
  expect([fresh, v1, v2].map((state) => starts("", state))).toEqual([1, 1, undefined])
  expect(starts("[storage]\napi-version = 2", fresh)).toBeUndefined()
})

it("pages by the id at which the next page starts", () => {
  const call = keyspaces()
  for (const name of ["a", "b"]) call("POST", "", { name })
  const page = (query: string) => call("GET", query)[1]
  expect(page("?limit=2")).toMatchObject({ keyspaces: [{ name: "DEFAULT" }, { name: "a" }], next_page_token: "2" })
  expect(page("?limit=2&page_token=2")).toMatchObject({ keyspaces: [{ name: "b" }], next_page_token: "" })
  expect(page("?page_token=3")).toEqual({ keyspaces: null, next_page_token: "" })
  expect(call("GET", "?limit=x")[0]).toBe(400)
})

it("moves a keyspace one state at a time, and never back from the archive", () => {
  const call = keyspaces()
  call("POST", "", { name: "a", config: { owner: "x", drop: "y" } })
  const move = (state: string) => call("PUT", "/a/state", { state })
  expect(move("enabled")[1].state_changed_at).toBe(1)
  expect(call("PATCH", "/a/config", { config: { drop: null, set: "z" } })[1].config).toEqual({ owner: "x", set: "z" })
  expect(call("PATCH", "/a/config", { config: {}, preconditions: { owner: null } })[0]).toBe(409)
  const tried = ["archived", "Disabled", "archived", "enabled", "tombstone", "gone"]
  expect(tried.map((state) => move(state)[0])).toEqual([500, 200, 200, 500, 200, 400])
  expect(call("PATCH", "/a/config", { config: {} })).toEqual(refusal(500, "with state TOMBSTONE"))
  expect(call("POST", "", { name: "a" })).toEqual(refusal(500, "already exists"))
})

it("charges a group for its keyspace's commands since it was last added", () => {
  const usage = Usage.make()
  const state: Pd.State = { ...v2, keyspaces: [{ id: 7, name: "a", state: "ENABLED" }] }
  const call = clientOf("/resource-manager/api/v1/config", state, usage)
  const group = { name: "a", mode: 1, keyspace_id: { value: 7 } }
  const consumption = () => call("GET", "/group/a?keyspace_name=a&with_stats=true")[1].ru_consumption
  expect([call("PUT", "/group", group)[0], call("POST", "/group", group)]).toEqual([404, [200, "Success!"]])
  for (const name of ["a", "a", "b"]) usage.add(state.clusterId, name)
  call("PUT", "/group", { ...group, priority: 1 })
  expect([consumption(), call("GET", "/group/a")[0]]).toEqual([{ r_r_u: 2 }, 404])
  call("POST", "/group", group)
  expect(consumption()).toEqual({})

  const limit = (name: string, service_limit: number) =>
    call("POST", `/keyspace/service-limit/${name}`, { service_limit })[0]
  expect([limit("a", 50), limit("a", -1), limit("b", 1)]).toEqual([200, 400, 404])
  expect(call("GET", "/keyspace/service-limit/a")).toEqual([200, { service_limit: 50 }])
})

it("gives the rows of the last lull that had begun by a time", () =>
  Effect.gen(function* () {
    let rows = "empty"
    yield* TestClock.setTime(1000)
    const history = yield* History.make(
      Effect.sync(() => rows),
      500,
    )
    for (const next of ["one", "two"]) {
      yield* TestClock.adjust(1000)
      rows = next
      history.touch()
    }
    const at = (millis: number) => Effect.orElseSucceed(history.at(millis), () => "gone")
    expect(yield* Effect.forEach([499, 1999, 2000, 2999, 3000], at)).toEqual(["gone", "empty", "one", "one", undefined])
  }).pipe(Effect.scoped, Effect.provide(TestContext.TestContext), Effect.runPromise))

it("reads BR's keyspace and time, and refuses a time without rows", () => {
  const options = ["--keyspace-name", "a", "--backupts=1970-01-01 00:00:02"]
  const backup = { metadata: metadataOf("one"), spec: { br: { cluster: "db", options } } }
  const tso = Effect.runSync(Times.parse(Options.backupTsOf(backup) ?? ""))
  expect([Options.keyspaceOf(backup), tso]).toEqual(["a", 2000n << 18n])
  const passes = (millis: bigint) => Effect.runSync(Effect.isSuccess(Times.check(millis << 18n, 3000n << 18n, 2)))
  expect([1999n, 2000n, 3000n, 3001n].map(passes)).toEqual([false, true, true, false])
})
