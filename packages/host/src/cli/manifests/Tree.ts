import type { Offline } from "@infra/webhooks/internal"
import { Predicate } from "effect"
import * as Yaml from "yaml"
import { maxAliased, maxDepth, maxValues, tooDeep, tooMany } from "./Limits.js"
import { plainValue } from "./Scalars.js"

/** What is wrong at an offset of the text. It quotes nothing, since the text may be a Secret's. */
export class Unreadable extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message)
  }
}

export const templateHint = "; if this is a template, render it first"

/** The value of one YAML document, and where its parts were written. */
interface Tree {
  readonly value: unknown
  /** The offset of a field's key or of an item, or else of the nearest thing around it that is there. */
  readonly offsetOf: (path: Offline.Path) => number
  /** How many values its aliases stand for. */
  readonly aliased: number
}

const startOf = (node: unknown): number | undefined => (Yaml.isNode(node) ? node.range?.[0] : undefined)

const scalarOf = ({ source = "", type, tag, range }: Yaml.Scalar): unknown => {
  if (tag === "tag:yaml.org,2002:binary") return Buffer.from(source, "base64").toString()
  const isTyped = tag ? /^tag:yaml\.org,2002:(int|float|bool|null)$/.test(tag) : type === "PLAIN"
  const value = isTyped ? plainValue(source) : source
  if (Number.isNaN(value)) throw new Unreadable("JSON has no infinity or NaN; put it in quotes", range?.[0] ?? 0)
  return value
}

const isMerge = (key: unknown): boolean => Yaml.isScalar(key) && key.type === "PLAIN" && key.source === "<<"

/** Throws `Unreadable`. An alias shares its anchor's value, so one that would explode costs nothing to count. */
export const treeOf = (root: unknown, aliasedBefore: number): Tree => {
  const offsets = new WeakMap<object, ReadonlyMap<string | number, number>>()
  const anchors = new Map<string, { readonly value: unknown; readonly size: number; readonly height: number }>()
  let [values, aliased, deepest] = [0, 0, 0]

  const count = (size: number, depth: number, at: number) => {
    values += size
    deepest = Math.max(deepest, depth)
    if (aliasedBefore + aliased > maxAliased)
      throw new Unreadable(`its aliases stand for more than ${maxAliased.toLocaleString("en")} values`, at)
    if (values > maxValues) throw new Unreadable(tooMany, at)
    if (depth > maxDepth) throw new Unreadable(tooDeep, at)
  }

  const keyOf = (node: unknown, depth: number, at: number): string => {
    const key = visit(node, depth)
    if (typeof key !== "object") return String(key)
    throw new Unreadable(`a key must be text${Yaml.isMap(node) ? templateHint : ""}`, at)
  }

  const mapOf = (node: Yaml.YAMLMap, depth: number): object => {
    const [fields, places, written] = [new Map<string, unknown>(), new Map<string, number>(), new Set<string>()]
    for (const pair of node.items) {
      const at = startOf(pair.key) ?? startOf(node) ?? 0
      if (isMerge(pair.key)) {
        // For kubectl the first of several maps wins, and a merge replaces the keys that stand above it.
        for (const source of [visit(pair.value, depth)].flat().reverse()) {
          if (!Predicate.isRecord(source)) throw new Unreadable("<< takes a map, or a list of maps", at)
          for (const [key, value] of Object.entries(source)) {
            fields.set(key, value)
            places.set(key, offsets.get(source)?.get(key) ?? at)
          }
        }
        continue
      }
      const key = keyOf(pair.key, depth, at)
      if (written.has(key)) {
        const hint = depth === 1 ? "; a line of --- must stand between two objects" : ""
        throw new Unreadable(`this key is in its map twice${hint}`, at)
      }
      written.add(key)
      fields.set(key, visit(pair.value, depth))
      places.set(key, at)
    }
    const map = Object.fromEntries(fields)
    offsets.set(map, places)
    return map
  }

  const listOf = (node: Yaml.YAMLSeq, depth: number): object => {
    const list = node.items.map((item) => visit(item, depth))
    offsets.set(list, new Map(node.items.map((item, i) => [i, startOf(item) ?? startOf(node) ?? 0])))
    return list
  }

  const follow = ({ source }: Yaml.Alias, depth: number, at: number): unknown => {
    const anchor = anchors.get(source)
    if (!anchor) throw new Unreadable("this alias has no anchor above it; put text that starts with * in quotes", at)
    aliased += anchor.size
    count(anchor.size, depth + anchor.height, at)
    return anchor.value
  }

  const visit = (node: unknown, depth: number): unknown => {
    if (!Yaml.isNode(node)) return null
    const at = startOf(node) ?? 0
    if (Yaml.isAlias(node)) return follow(node, depth, at)
    const outside = { values, deepest }
    deepest = depth
    count(1, depth, at)
    const value = Yaml.isScalar(node)
      ? scalarOf(node)
      : Yaml.isMap(node)
        ? mapOf(node, depth + 1)
        : listOf(node, depth + 1)
    if (node.anchor) anchors.set(node.anchor, { value, size: values - outside.values, height: deepest - depth })
    deepest = Math.max(deepest, outside.deepest)
    return value
  }

  const value = visit(root, 0)
  const offsetOf = (path: Offline.Path) => {
    let [part, offset] = [value, startOf(root) ?? 0]
    for (const key of path) {
      const place = Predicate.isObject(part) ? offsets.get(part)?.get(key) : undefined
      if (place === undefined || !Predicate.hasProperty(part, key)) break
      ;[part, offset] = [part[key], place]
    }
    return offset
  }
  return { value, offsetOf, aliased }
}
