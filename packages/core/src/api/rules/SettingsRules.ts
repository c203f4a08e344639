import { Predicate } from "effect"
import { equals } from "../../kube/Json.js"
import { type Cluster, type Component, components } from "../Cluster.js"
import type { ProviderType } from "../ProviderType.js"
import * as Toml from "../Toml.js"
import { type Fault, type Proposed, unless } from "./Fault.js"

// The rules for a component's `config`.

/**
 * Tuning only. Nothing here names a file, an address or a port, weakens security or durability, or takes a fraction,
 * which JSON can't tell from a whole number. PD ignores later edits to the settings that matter most, so they are out.
 */
export const allowedSettings: Readonly<Record<Component, ReadonlyArray<string>>> = {
  pd: ["log.level"],
  tikv: [
    "coprocessor.region-max-size",
    "coprocessor.region-split-size",
    "gc.max-write-bytes-per-sec",
    "log.level",
    "raftstore.apply-pool-size",
    "raftstore.raft-entry-max-size",
    "raftstore.store-pool-size",
    "readpool.unified.max-thread-count",
    "rocksdb.max-background-jobs",
    "server.grpc-concurrency",
    "storage.block-cache.capacity",
    "storage.scheduler-worker-pool-size",
  ],
  tidb: [
    "graceful-wait-before-shutdown",
    "index-limit",
    "instance.max_connections",
    "instance.tidb_slow_log_threshold",
    "log.level",
    "log.slow-threshold",
    "max-index-length",
    "performance.max-txn-ttl",
    "performance.stmt-count-limit",
    "performance.txn-entry-size-limit",
    "performance.txn-total-size-limit",
    "pessimistic-txn.max-retry-count",
    "table-column-count-limit",
    "token-limit",
  ],
  tiflash: ["logger.level", "mark_cache_size", "minmax_index_cache_size", "profiles.default.max_threads"],
}

const maxBytes = 16_384

type Path = ReadonlyArray<string>

export const leavesOf = (value: unknown, path: Path): ReadonlyArray<readonly [Path, unknown]> =>
  Predicate.isRecord(value)
    ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]))
    : [[path, value]]

/** Compared key by key, so that one key with dots in it never passes for a path. */
const allows = (entry: string, path: Path): boolean => {
  const keys = entry.split(".")
  if (keys.at(-1) !== "*") return equals(keys, path)
  return path.length >= keys.length && equals(keys.slice(0, -1), path.slice(0, keys.length - 1))
}

export const fieldOf = (component: Component, path: ReadonlyArray<PropertyKey>): string =>
  `spec.${component}.config${path.map((key) => (/^[\w-]+$/.test(String(key)) ? `.${String(key)}` : `[${JSON.stringify(key)}]`)).join("")}`

const checkOne = (component: Component, config: unknown, allowed: ReadonlyArray<string>): ReadonlyArray<Fault> => {
  const bytes = Buffer.byteLength(JSON.stringify(config))
  if (bytes > maxBytes) return unless(false, fieldOf(component, []), `${bytes} bytes`, "must be at most 16 KiB of JSON")
  const unwritable = Toml.issuesOf(config, [])
  if (unwritable.length > 0) {
    return unwritable.map(({ path, message }) => ({ field: fieldOf(component, path), value: "...", problem: message }))
  }
  return leavesOf(config, []).flatMap(([path, value]) => {
    const isAllowed = (keys: Path) => allowed.some((entry) => allows(entry, keys))
    const problem = isAllowed(path.join(".").split("."))
      ? "is one key with a dot in its name; nest it, as in log: {level: info}"
      : `is not among the allowed settings: ${allowed.join(", ")}`
    return unless(isAllowed(path), fieldOf(component, path), value, problem)
  })
}

/** Settings that a component has already stay valid, even if the ProviderType no longer allows them. */
export const check = (
  { spec }: Proposed<Cluster>,
  type: Proposed<ProviderType>,
  before?: { readonly [C in Component]?: { readonly config?: unknown } | undefined },
): ReadonlyArray<Fault> =>
  components.flatMap((component) => {
    const config = spec[component]?.config
    if (config === undefined || equals(config, before?.[component]?.config)) return []
    return checkOne(component, config, [
      ...allowedSettings[component],
      ...(type.spec.allowedSettings?.[component] ?? []),
    ])
  })
