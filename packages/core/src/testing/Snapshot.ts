import { Predicate } from "effect"
import { keyOf } from "../kube/Meta.js"
import type { Simulation } from "./Simulation.js"

/** Every fact about a world, by its path. */
export type Snapshot = ReadonlyMap<string, string>

/** These depend on the way that a state was reached, not on the state. */
const incidental = new Set(["resourceVersion", "generation", "observedGeneration"])
const moment = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g
const uid = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g

const entriesOf = (value: unknown): ReadonlyArray<readonly [unknown, unknown]> | undefined => {
  if (value instanceof Map) return [...value]
  if (value instanceof Set) return [...value].map((item) => [JSON.stringify(item), true])
  return Array.isArray(value) || Predicate.isRecord(value) ? Object.entries(value) : undefined
}

export const take = (simulation: Simulation): Snapshot => {
  const facts = new Map<string, string>()
  const held = [...simulation.servers.values()].flatMap((server) => server.all().map((entry) => ({ ...entry, server })))
  // A uid matters only in what it points to, so that a reference to an object that is gone stands out.
  const names = new Map(
    held.map(({ resource, object }) => [object.metadata.uid, `${resource.kind} ${keyOf(object.metadata)}`]),
  )
  const plain = (text: string) =>
    text.replace(moment, "<time>").replace(uid, (id) => `<uid of ${names.get(id) ?? "nothing"}>`)

  const add = (path: string, value: unknown, depth: number): void => {
    const entries = entriesOf(value)
    if (!entries) return void (value === undefined || facts.set(plain(path), plain(JSON.stringify(value) ?? "")))
    if (depth <= 1) facts.set(plain(path), "present")
    for (const [key, inner] of entries)
      if (!incidental.has(`${key}`)) add(`${path}${separator}${key}`, inner, depth + 1)
  }

  for (const { server, resource, object } of held) {
    if (resource.kind === "Event" || resource.kind === "Lease") continue
    // What a Secret holds is random, and does not belong in a test's output.
    const hidden =
      resource.kind === "Secret" && Predicate.isRecord(object.data) ? { data: new Set(Object.keys(object.data)) } : {}
    add(`${resource.kind} ${keyOf(object.metadata)} in ${server.name}`, { ...object, ...hidden }, 1)
  }
  for (const [name, state] of simulation.systems) {
    for (const [key, value] of entriesOf(state) ?? [["value", state]]) add(`${name}${separator}${key}`, value, 1)
  }
  return facts
}

const separator = " > "

/** How `actual` differs from `expected`, without repeating the fields of a whole thing that is extra or missing. */
export const differences = (expected: Snapshot, actual: Snapshot): ReadonlyArray<string> => {
  const reported: Array<string> = []
  return [...new Set([...expected.keys(), ...actual.keys()])].sort().flatMap((path) => {
    const [want, got] = [expected.get(path), actual.get(path)]
    if (want === got || reported.some((whole) => path.startsWith(whole + separator))) return []
    if (want !== undefined && got !== undefined) return [`${path}: expected ${want}, but it is ${got}`]
    reported.push(path)
    const value = (want ?? got) === "present" ? "" : ` = ${want ?? got}`
    return [`${want === undefined ? "left over" : "missing"}: ${path}${value}`]
  })
}
