/** The flags and the TOML file of `tidb-server`. As upstream, it passes over keys that it does not know. */

import { Json } from "@infra/core/kube"
import { Effect, Schema } from "effect"
import * as Toml from "smol-toml"
import { SandboxError } from "../SandboxError.js"
import type { Flags } from "../shoot/Flags.js"
import type { Process } from "../shoot/Process.js"

const { Array: List, Boolean: Flag, NonNegativeInt: Count, String: Text, Struct } = Schema

const or = <A, I>(schema: Schema.Schema<A, I>, value: NoInfer<A>) =>
  Schema.optionalWith(schema, { default: () => value })
const section = <A, I>(schema: Schema.Schema<A, I>) => or(schema, Schema.decodeUnknownSync(schema)({}))
const text = or(Text, "")

const Options = Struct({
  host: or(Text, "0.0.0.0"),
  port: or(Count, 4000),
  store: or(Text, "unistore"),
  path: text,
  "keyspace-name": text,
  "graceful-wait-before-shutdown": or(Count, 0),
  status: section(Struct({ "status-host": or(Text, "0.0.0.0"), "status-port": or(Count, 10080) })),
  security: section(
    Struct({
      "ssl-cert": text,
      "ssl-key": text,
      "cluster-ssl-ca": text,
      "cluster-ssl-cert": text,
      "cluster-ssl-key": text,
      "cluster-verify-cn": or(List(Text), []),
    }),
  ),
  "proxy-protocol": section(Struct({ networks: text, fallbackable: or(Flag, false) })),
  standby: section(
    Struct({ "standby-mode": or(Flag, false), "activation-timeout": or(Count, 0), "max-idle-seconds": or(Count, 0) }),
  ),
})
export type Options = typeof Options.Type

const isTrue = (value: string): boolean => /^(1|t|T|true|True|TRUE)$/.test(value)

/** The option that each flag overrides. */
const overrides: Record<string, readonly [key: string, read: (value: string) => unknown]> = {
  host: ["host", String],
  P: ["port", Number],
  store: ["store", String],
  path: ["path", String],
  "keyspace-name": ["keyspace-name", String],
  "status-host": ["status.status-host", String],
  status: ["status.status-port", Number],
  "proxy-protocol-networks": ["proxy-protocol.networks", String],
  "proxy-protocol-fallbackable": ["proxy-protocol.fallbackable", isTrue],
  standby: ["standby.standby-mode", isTrue],
  "activation-timeout": ["standby.activation-timeout", Number],
  "max-idle-seconds": ["standby.max-idle-seconds", Number],
}

/** With those that upstream takes, and that change nothing here. */
export const knownFlags: { readonly valued: ReadonlyArray<string>; readonly switches: ReadonlyArray<string> } = {
  valued: [
    ...Object.keys(overrides),
    ...`config advertise-address cors socket lease token-limit temp-dir L log-file log-slow-query log-general
      metrics-addr metrics-interval proxy-protocol-header-timeout tidb-service-scope`.split(/\s+/),
  ],
  switches: ["standby", "proxy-protocol-fallbackable", "config-strict", "run-ddl", "initialize-insecure"],
}

export const load = (flags: Flags, { files }: Pick<Process, "files">): Effect.Effect<Options, SandboxError> =>
  Effect.gen(function* () {
    const invalid = (cause: unknown) => new SandboxError({ message: `load config file error: ${cause}` })
    const file = flags.get("config")?.at(-1)
    const content = file ? yield* files.read(file) : ""
    let given: unknown = yield* Effect.try({
      try: () => Toml.parse(content, { integersAsBigInt: "asNeeded" }),
      catch: invalid,
    })
    for (const [flag, [key, read]] of Object.entries(overrides)) {
      const value = flags.get(flag)?.at(-1)
      if (value === undefined) continue
      const change = key.split(".").reduceRight((inner, name) => ({ [name]: inner }), read(value))
      given = Json.merge(given, change)
    }
    return yield* Effect.mapError(Schema.decodeUnknown(Options)(given), invalid)
  })
