/** PD's `/pd/api/v2/keyspaces`. Nearly every refusal is a 500 with a bare JSON string. */

import { Option, Predicate, Record as Records, Schema } from "effect"
import { json } from "../system/Http.js"
import type { Call, Outcome } from "../tidb/HttpApis.js"
import type { State } from "../tidb/Pd.js"
import { type Keyspace, states } from "./Records.js"

const { NullOr, String: Text, Struct, optional } = Schema

const reserved: Keyspace = { id: 0, name: "DEFAULT", state: "ENABLED" }

/** By ascending id. */
export const allOf = ({ keyspaces = [] }: State): ReadonlyArray<Keyspace> => [reserved, ...keyspaces]

export const find = (state: State, name: string): Keyspace | undefined => allOf(state).find((one) => one.name === name)

export const missing = "[PD:keyspace:ErrKeyspaceNotFound]keyspace does not exist"

const refuse = (status: number, message: string): Outcome => ({ reply: json(status, message) })
const malformed = refuse(400, "[PD:gin:ErrBindJSON]bind JSON error")
const show = (keyspace: Keyspace | undefined) => (keyspace ? { reply: json(200, keyspace) } : refuse(500, missing))

const bodyOf = <A, I>(schema: Schema.Schema<A, I>, { body }: Call) =>
  Option.getOrUndefined(Schema.decodeUnknownOption(Schema.parseJson(schema))(body))

const save = (state: State, { config = {}, ...rest }: Keyspace): Outcome => {
  const keyspace = Records.isEmptyRecord(config) ? rest : { ...rest, config }
  const others = state.keyspaces?.filter(({ id }) => id !== keyspace.id) ?? []
  return { ...show(keyspace), state: { ...state, keyspaces: [...others, keyspace].toSorted((a, b) => a.id - b.id) } }
}

const Creation = Struct({ name: optional(Text), config: optional(NullOr(Schema.Record({ key: Text, value: Text }))) })

const create = (state: State, call: Call, now: number) => {
  const given = bodyOf(Creation, call)
  if (!given) return malformed
  const { name = "", config } = given
  if (!/^[-\w]{1,20}$/.test(name)) {
    return refuse(500, `illegal keyspace name ${name}, should contain only alphanumerical and underline`)
  }
  if (name === reserved.name) return refuse(500, "illegal keyspace name, collides with default keyspace name")
  if (find(state, name)) return refuse(500, "[PD:keyspace:ErrKeyspaceExists]keyspace already exists")
  if (state.apiVersion !== 2) {
    return refuse(500, "keyspaces need a TiKV that first started with storage.api-version = 2 and enable-ttl = true")
  }
  const id = (allOf(state).at(-1)?.id ?? 0) + 1
  return save(state, { id, name, state: "ENABLED", created_at: now, state_changed_at: now, config: config ?? {} })
}

const list = (state: State, { query }: Call) => {
  const [token, limit] = [query.get("page_token") || "0", query.get("limit") || "0"]
  if (!/^\d+$/.test(token) || !/^\d+$/.test(limit)) return refuse(400, "strconv.ParseUint: invalid syntax")
  const rest = allOf(state).filter(({ id }) => id >= Number(token))
  const page = rest.slice(0, Number(limit) || rest.length)
  // Go writes a slice that nothing was added to as null.
  const keyspaces = page.length > 0 ? page : null
  return { reply: json(200, { keyspaces, next_page_token: `${rest[page.length]?.id ?? ""}` }) }
}

const Changes = optional(NullOr(Schema.Record({ key: Text, value: NullOr(Text) })))

const configure = (state: State, keyspace: Keyspace | undefined, call: Call) => {
  const given = bodyOf(Struct({ config: Changes, preconditions: Changes }), call)
  if (!given) return malformed
  if (!keyspace) return refuse(500, missing)
  const changes = given.config ?? {}
  if (changes.gc_management_type === "keyspace_level" || "region_bound_type" in changes) {
    return refuse(500, "unsupported operation: that setting can be chosen only when a keyspace is created")
  }
  if (keyspace.state === "ARCHIVED" || keyspace.state === "TOMBSTONE") {
    return refuse(500, `cannot change config for keyspace with state ${keyspace.state}`)
  }
  const unmet = Object.entries(given.preconditions ?? {}).find(
    ([key, value]) => (keyspace.config?.[key] ?? null) !== value,
  )
  if (unmet) return refuse(409, `keyspace config precondition failed: ${unmet[0]}`)
  const config = Records.filter({ ...keyspace.config, ...changes }, Predicate.isString)
  return save(state, { ...keyspace, config })
}

const successors = {
  ENABLED: ["DISABLED"],
  DISABLED: ["ENABLED", "ARCHIVED"],
  ARCHIVED: ["TOMBSTONE"],
  TOMBSTONE: [""],
}

const move = (state: State, keyspace: Keyspace | undefined, call: Call, now: number) => {
  const given = bodyOf(Struct({ state: optional(Text) }), call)
  if (!given) return malformed
  const wanted = states.find((one) => one === given.state?.toUpperCase())
  if (!wanted) return refuse(400, `unknown target state: ${given.state ?? ""}`)
  if (!keyspace) return refuse(500, missing)
  if (keyspace === reserved) return refuse(500, "cannot modify default keyspace's state")
  if (wanted === keyspace.state) return show(keyspace)
  return successors[keyspace.state].includes(wanted)
    ? save(state, { ...keyspace, state: wanted, state_changed_at: now })
    : refuse(500, `cannot change keyspace state from ${keyspace.state} to ${wanted}`)
}

/** Undefined for a call that is not of this API. `now` is in Unix seconds. */
export const answer = (state: State, call: Call, now: number): Outcome | undefined => {
  const [isOurs, name, part] = /^\/pd\/api\/v2\/keyspaces(?:\/([^/]+)(?:\/([^/]+))?)?$/.exec(call.path) ?? []
  if (!isOurs) return undefined
  if (!state.stores.some(({ role }) => role === "tikv")) {
    return refuse(500, "[PD:cluster:ErrNotBootstrapped]TiKV cluster not bootstrapped, please start TiKV first")
  }
  const { method } = call
  if (!name) return method === "POST" ? create(state, call, now) : method === "GET" ? list(state, call) : undefined
  if (method === "GET" && !part) return show(find(state, name))
  if (method === "GET" && name === "id" && part) {
    return /^\d+$/.test(part) ? show(allOf(state).find(({ id }) => id === +part)) : refuse(500, "invalid keyspace id")
  }
  if (method === "PATCH" && part === "config") return configure(state, find(state, name), call)
  return method === "PUT" && part === "state" ? move(state, find(state, name), call, now) : undefined
}
