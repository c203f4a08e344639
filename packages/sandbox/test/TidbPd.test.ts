import { expect, it } from "vitest"
import type { Pod } from "../src/kubernetes/Workloads.js"
import type { Observations, Observed } from "../src/tidb/Observed.js"
import * as Pd from "../src/tidb/Pd.js"
import { claimOf, runningPod } from "./Objects.js"

const component = (role: string, count: number, changed: ReadonlyArray<Pod>): Observed => {
  const names = Array.from({ length: count }, (_, i) => `db-${role}-${i}`)
  return {
    set: undefined,
    pods: names.map((name) => changed.find(({ metadata }) => metadata.name === name) ?? runningPod(name)),
    claims: names.map((name) => claimOf(`data-${name}`)),
  }
}

const cluster = (...changed: ReadonlyArray<Pod>): Observations => ({
  pd: component("pd", 3, changed),
  tiflash: component("tiflash", 2, changed),
  tikv: component("tikv", 4, changed),
  tidb: component("tidb", 0, changed),
})

const started = Pd.advance(Pd.initial("seed", 3), cluster(), 0)
const storesOn = ({ stores }: Pd.State, pod: string) => stores.filter(({ podName }) => podName === pod)
const stagesOn = (state: Pd.State, pod: string) => storesOn(state, pod).map(({ stage }) => stage)

const drain = (pod: string, state = started, all = cluster()) => {
  const offline = Pd.withStoreOffline(state, storesOn(state, pod)[0]?.id ?? "")
  return Pd.advance(Pd.advance(offline, all, 1000), all, 2000)
}

it("shows a store as Offline at least once, however late it is asked", () => {
  const offline = Pd.withStoreOffline(started, storesOn(started, "db-tikv-3")[0]?.id ?? "")
  expect(stagesOn(Pd.advance(offline, cluster(), 60_000), "db-tikv-3")).toEqual(["Offline"])
})

it("lets a tombstone's pod join again only with a new claim", () => {
  const all = cluster()
  const drained = Pd.advance(drain("db-tikv-3"), all, 3000)
  expect(stagesOn(drained, "db-tikv-3")).toEqual(["Tombstone"])
  const claims = all.tikv.claims.with(3, claimOf("new-db-tikv-3"))
  const rejoined = Pd.advance(drained, { ...all, tikv: { ...all.tikv, claims } }, 4000)
  expect(stagesOn(rejoined, "db-tikv-3")).toEqual(["Tombstone", "Serving"])
})

it("keeps a store Offline while its pod holds the drain", () => {
  const held = cluster(runningPod("db-tikv-3", { annotations: { "sandbox.infra/hold-drain": "" } }))
  const state = drain("db-tikv-3", started, held)
  expect(stagesOn(state, "db-tikv-3")).toEqual(["Offline"])
  expect(Pd.isSettling(state, held, 2000)).toBe(false)
})

it("keeps a TiKV store Offline while fewer than max-replicas others are Up", () => {
  expect(stagesOn(drain("db-tikv-2", drain("db-tikv-3")), "db-tikv-2")).toEqual(["Offline"])
})

it.each([
  ["tiflash", 2, "Offline"],
  ["tiflash", 1, "Tombstone"],
  ["pd", 3, "Tombstone"],
])("with a rule of group %s for %i replicas, leaves one of two TiFlash stores %s", (group_id, count, stage) => {
  const state = { ...started, rules: [{ group_id, id: "table-104-r", count }] }
  expect(stagesOn(drain("db-tiflash-1", state), "db-tiflash-1")).toEqual([stage])
})

it("counts a pod that is not ready as failing, but not one that is being replaced", () => {
  const replaced = { ...runningPod("db-tikv-1"), status: { phase: "Pending" } }
  const all = cluster(runningPod("db-tikv-0", { ready: false }), replaced)
  const state = Pd.advance(started, all, 5)
  const states = Pd.storesOf(state, "tikv").map((store) => Pd.stateOf(state, store, all.tikv))
  expect(states).toEqual(["Down", "Disconnected", "Up", "Up"])
})

it("stands still without a majority", () => {
  const all = cluster(runningPod("db-pd-0", { ready: false }), runningPod("db-pd-1", { ready: false }))
  expect(Pd.advance(started, all, 5)).toBe(started)
})
