import { expect, it } from "vitest"
import { failuresAt } from "../src/tidb/Failover.js"
import { pausesDdl } from "../src/tidb/SmoothUpgrade.js"
import { type ComponentStatus, type Status, withCondition } from "../src/tidb/Status.js"
import { mayBegin } from "../src/tidb/Suspension.js"
import type { Component, ComponentSpec, Role, TidbCluster } from "../src/tidb/TidbCluster.js"
import { metadataOf } from "./Objects.js"

const two = { replicas: 2, maxFailoverCount: 1 }
const cluster: TidbCluster = {
  metadata: metadataOf("db"),
  spec: { pd: { replicas: 0 }, tikv: two, tidb: { replicas: 0 }, suspendAction: { suspendStatefulSet: true } },
}
const componentOf = (role: Role, spec: ComponentSpec = two): Component => ({ cluster, role, spec })

const withStores = (...states: ReadonlyArray<string>): ComponentStatus => ({
  statefulSet: { replicas: states.length },
  stores: Object.fromEntries(
    states.map((state, i) => [i, { id: `${i}`, podName: `db-tikv-${i}`, ip: "", leaderCount: 0, state }]),
  ),
})

it("fails over only after a while, and only up to maxFailoverCount", () => {
  const due = { "db-tikv-0": 500, "db-tikv-1": 500 }
  const at = (now: number) => Object.keys(failuresAt(componentOf("tikv"), withStores("Down", "Down"), due, now))
  expect([at(100), at(600)]).toEqual([[], ["0"]])
})

it("keeps the extra store after a recovery, unless recoverFailover is set", () => {
  const failureStores = { 0: { podName: "db-tikv-0", createdAt: "" } }
  const status = { ...withStores("Up", "Up", "Up"), failureStores }
  expect(failuresAt(componentOf("tikv"), status, {}, 0)).toEqual(failureStores)
  expect(failuresAt(componentOf("tikv", { ...two, recoverFailover: true }), status, {}, 0)).toEqual({})
})

it("suspends a component only from Normal, once those ahead of it are gone", () => {
  const may = (status: Status) => mayBegin(componentOf("tikv"), status)
  expect(may({ tikv: { phase: "Normal" }, tidb: { phase: "Suspend" } })).toBe(true)
  expect(may({ tikv: { phase: "Scale" }, tidb: { phase: "Suspend" } })).toBe(false)
  expect(may({ tikv: { phase: "Normal" }, tidb: { phase: "Suspend", statefulSet: { replicas: 1 } } })).toBe(false)
})

it("is Ready by the stores that status lists, whether or not PD is synced", () => {
  const reasonOf = (tikv: ComponentStatus) =>
    withCondition(cluster, { pd: { synced: false }, tikv }, "").conditions?.[0]?.reason
  expect(reasonOf(withStores("Up", "Up"))).toBe("Ready")
  expect(reasonOf(withStores("Up", "Up", "Offline"))).toBe("TiKVStoreNotUp")
})

it.each([
  ["v8.5.5", "v8.5.7", true],
  ["v8.5.9", "v8.5.10", true],
  ["v8.5.7", "v8.5.7", false],
  ["v8.5.7", "v8.5.5", false],
  ["v6.5.0", "v8.5.7", false],
  ["v8.5.7", "nightly", false],
])("from %s to %s, pauses DDL: %s", (source, target, pauses) => expect(pausesDdl(source, target)).toBe(pauses))
