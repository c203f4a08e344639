/** PD's `/resource-manager/api/v1/config`, as in the versions that keep groups by keyspace. Nothing is throttled. */

import { Option, Schema } from "effect"
import { json, text } from "../system/Http.js"
import type { Call, Outcome } from "../tidb/HttpApis.js"
import type { State } from "../tidb/Pd.js"
import * as Keyspaces from "./Keyspaces.js"
import { Bucket, type Group } from "./Records.js"
import type { Usage } from "./Usage.js"

const { Int, String: Text, Struct, optional } = Schema

const decodeGroup = Schema.decodeUnknownOption(
  Schema.parseJson(
    Struct({
      name: optional(Text),
      mode: optional(Int),
      priority: optional(Int.pipe(Schema.nonNegative())),
      keyspace_id: optional(Struct({ value: optional(Int) })),
      r_u_settings: optional(Struct({ r_u: optional(Struct({ settings: optional(Bucket) })) })),
    }),
  ),
)
const decodeLimit = Schema.decodeUnknownOption(Schema.parseJson(Struct({ service_limit: optional(Schema.Number) })))

const refuse = (status: number, message: string): Outcome => ({ reply: text(status, message) })
const success = (state: State): Outcome => ({ reply: text(200, "Success!"), state })
const unknown = (name: string) =>
  refuse(404, `[PD:resourcemanager:ErrGroupNotExists]the ${name} resource group does not exist`)

const builtIn = {
  name: "default",
  mode: 1,
  priority: 8,
  bucket: { fill_rate: 2 ** 31 - 1, burst_limit: -1 },
  baseline: 0,
}

const groupsOf = ({ groups = [] }: State, keyspaceId: number | undefined): ReadonlyArray<Group> => {
  const own = groups.filter((group) => group.keyspaceId === keyspaceId)
  const all = own.some(({ name }) => name === builtIn.name) ? own : [...own, { ...builtIn, keyspaceId }]
  return all.toSorted((a, b) => (a.name < b.name ? -1 : 1))
}

const without = ({ groups = [] }: State, { name, keyspaceId }: Group) =>
  groups.filter((group) => group.name !== name || group.keyspaceId !== keyspaceId)

/** A group is charged for the keyspace of the same name, unless it belongs to another. */
const usedBy = (state: State, usage: Usage, { name, keyspaceId }: Pick<Group, "name" | "keyspaceId">) =>
  keyspaceId === undefined || keyspaceId === Keyspaces.find(state, name)?.id ? usage.of(state.clusterId, name) : 0

/** Adding a group that exists replaces it, and so starts its consumption anew. */
const put = (state: State, { method, body }: Call, usage: Usage) => {
  const given = Option.getOrUndefined(decodeGroup(body))
  if (!given) return refuse(400, "invalid resource group JSON")
  const { name = "", mode = 0, priority = 0, keyspace_id } = given
  const keyspaceId = keyspace_id && (keyspace_id.value ?? 0)
  if (!name || Buffer.byteLength(name) > 32 || priority > 16) {
    return refuse(500, "[PD:resourcemanager:ErrInvalidGroup]invalid group settings, please check the name and priority")
  }
  const before = groupsOf(state, keyspaceId).find((group) => group.name === name)
  if (method === "PUT" && !before) return unknown(name)
  if (method === "PUT" && before?.mode !== mode) return refuse(500, "only support reconfig in same mode")
  const baseline = method === "PUT" && before ? before.baseline : usedBy(state, usage, { name, keyspaceId })
  const bucket = given.r_u_settings?.r_u?.settings ?? {}
  const group = { name, ...(keyspaceId !== undefined && { keyspaceId }), mode, priority, bucket, baseline }
  return success({ ...state, groups: [...without(state, group), group] })
}

/** Go leaves out each number that is 0, so an unused group's consumption is `{}`. */
const shown = (state: State, { query }: Call, usage: Usage, group: Group) => {
  const { name, mode, priority, bucket, baseline } = group
  const settings = { fill_rate: bucket.fill_rate || undefined, burst_limit: bucket.burst_limit || undefined }
  const withStats = query.get("with_stats")?.toLowerCase() === "true"
  const ru_consumption = withStats ? { r_r_u: usedBy(state, usage, group) - baseline || undefined } : undefined
  return { name, mode, r_u_settings: { r_u: { settings, state: { initialized: false } } }, priority, ru_consumption }
}

const serviceLimit = (state: State, { method, body }: Call, name: string) => {
  const keyspaceId = Keyspaces.find(state, name)?.id
  if (keyspaceId === undefined) return refuse(404, Keyspaces.missing)
  const { serviceLimits = [], groups = [] } = state
  if (method === "GET") {
    const set = serviceLimits.find((one) => one.keyspaceId === keyspaceId)
    return set || groups.some((group) => group.keyspaceId === keyspaceId)
      ? { reply: json(200, { service_limit: set?.limit ?? 0 }) }
      : refuse(404, `keyspace manager not found with keyspace name: ${name}, id: ${keyspaceId}`)
  }
  if (method !== "POST") return undefined
  const limit = Option.getOrUndefined(Option.map(decodeLimit(body), ({ service_limit = 0 }) => service_limit))
  if (limit === undefined) return refuse(400, "invalid JSON")
  if (limit < 0) return refuse(400, "service_limit must be non-negative")
  const others = serviceLimits.filter((one) => one.keyspaceId !== keyspaceId)
  return success({ ...state, serviceLimits: [...others, { keyspaceId, limit }] })
}

/** Undefined for a call that is not of this API. */
export const answer = (state: State, call: Call, usage: Usage): Outcome | undefined => {
  const pattern = /^\/resource-manager\/api\/v1\/config\/(groups?|keyspace\/service-limit)(?:\/([^/]+))?$/
  const [, noun, name] = pattern.exec(call.path) ?? []
  if (noun === "keyspace/service-limit") return name ? serviceLimit(state, call, name) : undefined
  const route = `${call.method} ${noun}${name ? "/name" : ""}`
  if (route === "POST group" || route === "PUT group") return put(state, call, usage)
  if (!["GET groups", "GET group/name", "DELETE group/name"].includes(route)) return undefined

  const scope = call.query.get("keyspace_name")
  const keyspace = scope ? Keyspaces.find(state, scope) : undefined
  if (scope && !keyspace) return refuse(404, Keyspaces.missing)
  const groups = groupsOf(state, keyspace?.id)
  const show = (group: Group) => shown(state, call, usage, group)
  if (!name) return { reply: json(200, groups.map(show)) }
  const group = groups.find((one) => one.name === name)
  if (!group) return unknown(name)
  if (call.method === "GET") return { reply: json(200, show(group)) }
  return name === builtIn.name
    ? refuse(500, "[PD:resourcemanager:ErrDeleteReservedGroup]cannot delete reserved group")
    : success({ ...state, groups: without(state, group) })
}
