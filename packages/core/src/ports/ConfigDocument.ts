import { Schema } from "effect"
import { Quantity } from "../api/Quantity.js"
import * as Toml from "../api/Toml.js"
import { normalize } from "../api/Version.js"
import { merge } from "../kube/Json.js"

export const servers = ["pd", "tikv", "tidb", "tiflash", "ticdc"] as const
const programs = [...servers, "br", "lightning", "dumpling"] as const
const jobs = ["backup", "restore", "import"] as const

/** The cluster that a reconcile is working on or for. */
export interface ConfigQuery {
  readonly providerType: string
  /** The TiDB version, with or without its `v`. */
  readonly version: string
  readonly namespace: string
  /** The Cluster's name. */
  readonly cluster: string
}

/** What one cluster, and the jobs that serve it, run with. */
export interface ResolvedConfig {
  /** Repositories, without a tag: the tag is always the cluster's version. */
  readonly images: Readonly<Record<(typeof programs)[number], string>>
  readonly settings: Readonly<Record<(typeof servers)[number], Toml.Table>>
  /** What each job's pod requests. */
  readonly jobs: Readonly<Record<(typeof jobs)[number], { readonly cpu: Quantity; readonly memory: Quantity }>>
}

/** Some of a config. */
interface Overlay {
  readonly images?: Partial<ResolvedConfig["images"]>
  readonly settings?: Partial<ResolvedConfig["settings"]>
  readonly jobs?: { readonly [Job in keyof ResolvedConfig["jobs"]]?: Partial<ResolvedConfig["jobs"][Job]> }
}

/** Overlays on the built-in config, from the weakest to the strongest. */
export interface ConfigDocument {
  /** Required, so that an emptied file or a stray `{}` is never taken to mean "back to the built-in config". */
  readonly defaults: Overlay
  readonly providerTypes?: Readonly<Record<string, Overlay>>
  /** By release line, such as `v8.5`, or by version. */
  readonly versions?: Readonly<Record<string, Overlay>>
  readonly namespaces?: Readonly<Record<string, Overlay>>
  /** By `namespace/name`. */
  readonly clusters?: Readonly<Record<string, Overlay>>
}

const Repository = Schema.String.pipe(
  Schema.maxLength(255),
  Schema.pattern(/^([A-Za-z0-9.-]+(:[0-9]+)?\/)?[a-z0-9]+([._/-]+[a-z0-9]+)*$/, {
    message: () => "must be an image repository without a tag, such as registry.example.com/pingcap/tikv",
  }),
).annotations({ identifier: "Repository", title: "Repository", description: "An image's repository, without a tag." })

const optional = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { exact: true })

const someOf = <Key extends string, A, I>(keys: ReadonlyArray<Key>, value: Schema.Schema<A, I>) =>
  optional(Schema.partialWith(Schema.Record({ key: Schema.Literal(...keys), value }), { exact: true }))

const Overlay: Schema.Schema<Overlay> = Schema.Struct({
  images: someOf(programs, Repository),
  settings: someOf(servers, Toml.Table),
  jobs: someOf(jobs, Schema.Struct({ cpu: optional(Quantity), memory: optional(Quantity) })),
}).annotations({ identifier: "Overlay" })

const overlaysBy = (key: RegExp, description: string) =>
  optional(
    Schema.Record({ key: Schema.String.pipe(Schema.pattern(key, { description })), value: Overlay }).annotations({
      description: `Keyed by ${description}.`,
    }),
  )

export const ConfigDocument: Schema.Schema<ConfigDocument> = Schema.Struct({
  defaults: Overlay,
  providerTypes: overlaysBy(/^[a-z0-9][-a-z0-9.]*$/, "a ProviderType's name"),
  versions: overlaysBy(/^v?[0-9]+\.[0-9]+(\.[0-9]+(-[0-9A-Za-z.-]+)?)?$/, "a version such as v8.5 or v8.5.7"),
  namespaces: overlaysBy(/^[a-z0-9][-a-z0-9]*$/, "a namespace's name"),
  clusters: overlaysBy(/^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9.]*$/, "a Cluster's namespace/name"),
})

const builtIn: ResolvedConfig = {
  images: {
    pd: "pingcap/pd",
    tikv: "pingcap/tikv",
    tidb: "pingcap/tidb",
    tiflash: "pingcap/tiflash",
    ticdc: "pingcap/ticdc",
    br: "pingcap/br",
    lightning: "pingcap/tidb-lightning",
    dumpling: "pingcap/dumpling",
  },
  settings: {
    pd: { replication: { "max-replicas": 3, "location-labels": ["zone", "host"] } },
    tikv: {},
    tidb: {},
    tiflash: {},
    ticdc: {},
  },
  jobs: {
    backup: { cpu: 1, memory: "2Gi" },
    restore: { cpu: 2, memory: "4Gi" },
    import: { cpu: 4, memory: "8Gi" },
  },
}

/** The keys that name a version: its release line and then itself, each in both spellings. */
const versionKeysOf = (version: string): ReadonlyArray<string> => {
  const exact = normalize(version)
  return [exact.split(".", 2).join("."), exact].flatMap((key) => [key.slice(1), key])
}

const named = <A>(all: Readonly<Record<string, A>> | undefined, ...keys: ReadonlyArray<string>) =>
  keys.map((key) => (all && Object.hasOwn(all, key) ? all[key] : undefined))

/** Maps merge key by key; any other value replaces what was there. */
export const resolve = (document: ConfigDocument, query: ConfigQuery): ResolvedConfig =>
  [
    document.defaults,
    ...named(document.providerTypes, query.providerType),
    ...named(document.versions, ...versionKeysOf(query.version)),
    ...named(document.namespaces, query.namespace),
    ...named(document.clusters, `${query.namespace}/${query.cluster}`),
    // The cast holds because an overlay is a part of that shape, and has no null to remove anything with.
  ].reduce<ResolvedConfig>((config, overlay) => merge(config, overlay ?? {}) as ResolvedConfig, builtIn)
