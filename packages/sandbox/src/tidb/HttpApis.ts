/** The few calls of PD's and TiDB's HTTP APIs that the stand-ins answer, in upstream's words. */

import { Kube, type KubeError } from "@infra/core/kube"
import { Clock, Effect, Option, Schema } from "effect"
import * as Groups from "../keyspaces/Groups.js"
import * as Keyspaces from "../keyspaces/Keyspaces.js"
import type { Usage } from "../keyspaces/Usage.js"
import { isReady, Pod } from "../kubernetes/Workloads.js"
import { json, type Reply, text } from "../system/Http.js"
import * as Pd from "./Pd.js"
import * as PdData from "./PdData.js"
import { labelsFor, type Role } from "./TidbCluster.js"

export interface Call {
  readonly method: string
  readonly path: string
  readonly query: URLSearchParams
  readonly body: string
}

/** What a call comes to: its reply, and PD's new state if it changes that. */
export interface Outcome {
  readonly reply: Reply
  readonly state?: Pd.State
}

export type Api = (address: PdData.Address, call: Call) => Effect.Effect<Reply, KubeError, Kube>

const notFound = text(404, "404 page not found\n")

const podsOf = ({ namespace, instance }: PdData.Address, role: Role) =>
  Effect.flatMap(Kube, (kube) => kube.list(Pod, { namespace, labels: labelsFor(instance, role) }))

/** PD's state, while it has a majority. */
const available = (address: PdData.Address) =>
  Effect.zipWith(PdData.read(address), podsOf(address, "pd"), (state, pods) =>
    state && Pd.hasMajority(state, pods) ? state : undefined,
  )

const decodeRule = Schema.decodeUnknownOption(Schema.parseJson(Pd.Rule))

const without = ({ rules }: Pd.State, group: string | undefined, id: string | undefined) =>
  rules.filter((rule) => rule.group_id !== group || rule.id !== id)

const healthOf = (address: PdData.Address, { members }: Pd.State) =>
  Effect.map(podsOf(address, "pd"), (pods) =>
    members.map((name) => ({ name, member_id: Number(Pd.idOf(name).slice(0, 15)), health: Pd.isHealthy(pods, name) })),
  )

/** Tombstones are listed only on request. */
const storesOf = Effect.fnUntraced(function* (address: PdData.Address, state: Pd.State) {
  const pods = { tikv: yield* podsOf(address, "tikv"), tiflash: yield* podsOf(address, "tiflash") }
  const stores = state.stores
    .filter(({ stage }) => stage !== "Tombstone")
    .map((store) => ({
      store: {
        id: Number(store.id.slice(0, 15)),
        address: `${store.podName}.${address.instance}-${store.role}-peer.${address.namespace}.svc:20160`,
        labels: store.role === "tiflash" ? [{ key: "engine", value: "tiflash" }] : undefined,
        state_name: Pd.stateOf(state, store, { set: undefined, claims: [], pods: pods[store.role] }),
      },
    }))
  return { count: stores.length, stores }
})

/** How it and its stores are, and the placement rules, by which TiDB says how many TiFlash replicas a table has. */
const cluster: Api = Effect.fnUntraced(function* (address, { method, path, body }) {
  const state = yield* available(address)
  if (!state) return text(503, "no leader\n")
  const route = `${method} ${path.replace(/^\/pd\/api\/v1\/config\//, "")}`
  if (route === "GET /pd/api/v1/health") return json(200, yield* healthOf(address, state))
  if (route === "GET /pd/api/v1/stores") return json(200, yield* storesOf(address, state))
  if (route === "GET replicate") return json(200, { "max-replicas": state.copies })

  const [, listed] = /^GET rules\/group\/([^/]+)$/.exec(route) ?? []
  if (listed) {
    const rules = state.rules.filter(({ group_id }) => group_id === listed)
    // Go writes a slice that nothing was added to as null.
    return json(200, rules.length > 0 ? rules : null)
  }
  if (route === "POST rule") {
    const rule = Option.getOrUndefined(decodeRule(body))
    if (!rule) return json(400, "invalid rule content")
    yield* PdData.update(address, (now) => ({ ...now, rules: [...without(now, rule.group_id, rule.id), rule] }))
    return json(200, "Update rule successfully.")
  }
  const [, group, id] = /^DELETE rule\/([^/]+)\/([^/]+)$/.exec(route) ?? []
  if (!id) return notFound
  yield* PdData.update(address, (now) => ({ ...now, rules: without(now, group, id) }))
  return json(200, "Delete rule successfully.")
})

/** All of PD: the above, and keyspaces and resource groups. */
export const pd = (usage: Usage): Api =>
  Effect.fnUntraced(function* (address, call) {
    if (call.path.startsWith("/pd/api/v1/")) return yield* cluster(address, call)
    const state = yield* available(address)
    if (!state) return text(503, "no leader\n")
    const seconds = Math.floor((yield* Clock.currentTimeMillis) / 1000)
    const decide = (now: Pd.State): Outcome =>
      Keyspaces.answer(now, call, seconds) ?? Groups.answer(now, call, usage) ?? { reply: notFound }
    const outcome = decide(state)
    if (!outcome.state) return outcome.reply
    // Another call may have come between, so the reply follows from the state that was really changed.
    const before = yield* PdData.update(address, (now) => decide(now).state ?? now)
    return before ? decide(before).reply : text(503, "no leader\n")
  })

const progressOf = (pods: ReadonlyArray<Pod>) => {
  const images = pods.filter(isReady).map(({ spec }) => spec.containers[0]?.image)
  const newest = images.toSorted().at(-1)
  const percent = Math.floor((100 * images.filter((image) => image === newest).length) / Math.max(images.length, 1))
  return {
    servers_num: images.length,
    owner_id: pods[0]?.metadata.uid,
    upgraded_percent: percent,
    is_all_server_version_consistent: percent === 100 || undefined,
  }
}

/** Its status, and the switch that pauses DDL for an upgrade. */
export const tidb: Api = Effect.fnUntraced(function* (address, { method, path }) {
  if (path === "/status") {
    const tag = (yield* podsOf(address, "tidb"))[0]?.spec.containers[0]?.image.split(":").at(-1)
    return json(200, { connections: 0, version: `8.0.11-TiDB-${tag}`, git_hash: "" })
  }
  const [, operation] = /^\/upgrade\/([^/]+)$/.exec(path) ?? []
  if (!operation) return notFound
  if (method !== "POST") return text(400, "This API only support POST method")
  if (!["start", "finish", "show"].includes(operation)) return text(400, `wrong operation:${operation}`)
  const state = yield* available(address)
  if (!state) return text(400, "context deadline exceeded")

  if (operation === "show") {
    const shown = state.ddlPaused ? progressOf(yield* podsOf(address, "tidb")) : "The cluster state is normal."
    // Upstream follows the answer with its word for success, so the body is two JSON values.
    return { ...json(200, shown), body: Buffer.from(`${JSON.stringify(shown)}"success!"`) }
  }
  const ddlPaused = operation === "start"
  const before = yield* PdData.update(address, (now) => ({ ...now, ddlPaused }))
  const repeated = `It's a duplicated operation and the cluster is already in ${ddlPaused ? "upgrading" : "normal"} state.`
  return json(200, before?.ddlPaused === ddlPaused ? repeated : "success!")
})
