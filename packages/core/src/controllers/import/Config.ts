import type { Import } from "../../api/Import.js"
import { gibibyte, mebibyte } from "../../api/Quantity.js"
import * as Toml from "../../api/Toml.js"
import { setNameOf, sqlPort } from "../cluster/Layout.js"
import { routingOf } from "./Routes.js"

/** Where the pod has its files. */
export const paths = { config: "/etc/lightning", tls: "/var/lib/cluster-client-tls", sort: "/sort" } as const

/** What the pod has to work with. */
export interface Room {
  readonly cores: number
  readonly bytes: number
  readonly sortBytes: number
}

/** All that Lightning's config follows from. The spec has passed its rules. */
interface Brief {
  readonly spec: Import["spec"]
  /** The Cluster's, in its data plane. */
  readonly namespace: string
  /** Lightning logs this and stores it in its checkpoints, so it holds no key. */
  readonly uri: string
  /** The name of the SQL account, and of the schema for checkpoints. */
  readonly account: string
  readonly password: string
  readonly room: Room
  readonly prechecks: boolean
}

/** A filter replaces Lightning's own, and a dump of `mysql` would replace root's password. The last match decides. */
export const systemSchemas: ReadonlyArray<string> = [
  "mysql",
  "sys",
  "INFORMATION_SCHEMA",
  "PERFORMANCE_SCHEMA",
  "METRICS_SCHEMA",
  "INSPECTION_SCHEMA",
]

const csvOf = (csv: NonNullable<Import["spec"]["source"]["csv"]>): Toml.Table => ({
  "data-character-set": csv.characterSet ?? "binary",
  csv: {
    separator: csv.separator,
    delimiter: csv.quote,
    terminator: csv.terminator ?? "",
    header: csv.header,
    "header-schema-match": !csv.columnsByPosition,
    null: csv.nullValue,
    "not-null": csv.notNull ?? false,
    "backslash-escape": csv.backslashEscape,
    "trim-last-separator": csv.trimLastSeparator ?? false,
  },
})

// Nothing here has to be undone when the pod dies halfway. TiKV is never put in import mode, which Lightning fails to
// end when it is cancelled. PD holds still only the tables' ranges, on a lease. No index is dropped to be added later.
const physical = ({ sortBytes }: Room): Toml.Table => ({
  cron: { "switch-mode": "0s" },
  "post-restore": { checksum: "required" },
  "tikv-importer": {
    backend: "local",
    "sorted-kv-dir": `${paths.sort}/kv`,
    // With a quota, what is sorted is sent early, so the source may be larger than the volume.
    "disk-quota": `${Math.floor((sortBytes * 0.7) / mebibyte)}MiB`,
    "pause-pd-scheduler-scope": "table",
    "add-index-by-sql": false,
  },
})

/** What is loaded, wherever to. `files` is text, which goes after all tables. */
export const loadingOf = (
  {
    source,
    filter,
    onDuplicate = "Error",
    strict = true,
  }: Pick<Import["spec"], "source" | "filter" | "onDuplicate" | "strict">,
  uri: string,
): { readonly tables: Toml.Table; readonly sqlMode: string; readonly files: string } => {
  const { rules, byDefault } = routingOf(source)
  return {
    tables: {
      conflict: {
        strategy: onDuplicate.toLowerCase(),
        ...(onDuplicate === "Error" ? {} : { threshold: Number.MAX_SAFE_INTEGER }),
      },
      mydumper: {
        "data-source-dir": uri,
        filter: [...(filter?.length ? filter : ["*.*"]), ...systemSchemas.map((schema) => `!${schema}.*`)],
        "default-file-rules": byDefault,
        ...(source.csv && csvOf(source.csv)),
      },
    },
    // Lightning's default cuts a value down to what fits, and says nothing.
    sqlMode: strict ? "ONLY_FULL_GROUP_BY,STRICT_ALL_TABLES" : "ONLY_FULL_GROUP_BY",
    files: Toml.renderList(["mydumper", "files"], rules),
  }
}

/** Lightning's TOML. */
export const configOf = ({ spec, namespace, uri, account, password, room, prechecks }: Brief): string => {
  const { tables, sqlMode, files } = loadingOf(spec, uri)
  const isPhysical = spec.mode === "Physical"
  const hostOf = (service: string) => `${service}.${namespace}.svc`
  const config: Toml.Table = {
    lightning: {
      "check-requirements": prechecks,
      // By default it starts a worker for each core of the machine, and each needs about 2 GiB.
      "region-concurrency": Math.max(1, Math.floor(Math.min(room.cores, room.bytes / (2 * gibibyte)))),
      "task-info-schema-name": `${account}_conflicts`,
    },
    security: {
      "ca-path": `${paths.tls}/ca.crt`,
      "cert-path": `${paths.tls}/tls.crt`,
      "key-path": `${paths.tls}/tls.key`,
    },
    tidb: {
      // Physical mode asks this host's status port for the schema, and only the headless Service leads there.
      host: hostOf(isPhysical ? `${setNameOf("tidb")}-peer` : setNameOf("tidb")),
      port: sqlPort,
      "pd-addr": `${hostOf(setNameOf("pd"))}:2379`,
      user: account,
      password,
      tls: "cluster",
      "sql-mode": sqlMode,
    },
    // The renaming is the last step of a run that succeeds, so the database knows of it when the pod is long gone.
    checkpoint: { enable: true, driver: "mysql", schema: account, "keep-after-success": "rename" },
    ...tables,
    ...(isPhysical ? physical(room) : { "tikv-importer": { backend: "tidb" } }),
  }
  return Toml.render(config) + files
}
