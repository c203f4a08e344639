import { readFile, stat } from "node:fs/promises"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { StringMap } from "@infra/core"
import { ConfigText, messageOf } from "@infra/core/internal"
import { Effect, Either, Predicate, Schema } from "effect"
import { AddOnSettings } from "./AddOns.js"
import { RoleSettings, ServerlessSettings } from "./roles/Settings.js"
import { StartupError } from "./StartupError.js"
import { BindAddress, HttpUrl, name, optional, PositiveDuration, Switch } from "./Values.js"

const PolicyName = Schema.String.pipe(
  Schema.pattern(/^[\w+=,.@-]{1,128}$/, { message: () => "is not the name of an IAM policy; give no ARN or path" }),
)

const Secret = Schema.Redacted(Schema.String)

const SelfManaged = Schema.Struct({
  namespace: name(63),
  secret: Schema.NonEmptyString,
  configurations: Schema.NonEmptyString,
  hosts: Schema.NonEmptyArray(Schema.NonEmptyString),
})

export const Settings = Schema.Struct({
  installation: name(63),
  providerTypes: optional(Schema.Array(Schema.String)),
  metrics: optional(Schema.Struct({ bindAddress: optional(BindAddress) })),
  health: optional(Schema.Struct({ bindAddress: optional(BindAddress) })),
  webhooks: optional(
    Schema.Struct({
      bindAddress: optional(BindAddress),
      certDir: optional(Schema.String),
      selfManaged: optional(SelfManaged),
    }).pipe(
      Schema.filter(({ certDir, selfManaged }) => !certDir || !selfManaged || "takes certDir or selfManaged, not both"),
    ),
  ),
  leaderElection: optional(
    Schema.Struct({
      enabled: optional(Switch),
      name: optional(name(63)),
      namespace: optional(name(63)),
      leaseDuration: optional(PositiveDuration),
      renewDeadline: optional(PositiveDuration),
      retryPeriod: optional(PositiveDuration),
    }),
  ),
  audit: optional(Schema.Struct({ path: optional(Schema.NonEmptyString) })),
  tracing: optional(Schema.Struct({ endpoint: optional(HttpUrl), headers: optional(StringMap) })),
  cloud: optional(Schema.Struct({ driftInterval: optional(PositiveDuration) })),
  hibernation: optional(
    Schema.Struct({
      enabled: optional(Switch),
      idleAfter: optional(PositiveDuration),
      checkIdleInterval: optional(PositiveDuration),
    }),
  ),
  aws: optional(
    Schema.Struct({
      endpoint: optional(HttpUrl),
      region: optional(name(32)),
      permissionsBoundary: optional(PolicyName),
      consistencyWindow: optional(PositiveDuration),
    }),
  ),
  gcp: optional(
    Schema.Struct({
      endpoint: optional(HttpUrl),
      accessToken: optional(Secret),
      consistencyWindow: optional(PositiveDuration),
    }),
  ),
  clusterConfig: optional(
    Schema.Struct({
      path: optional(Schema.NonEmptyString),
      url: optional(HttpUrl),
      token: optional(Secret),
      interval: optional(PositiveDuration),
    }).pipe(Schema.filter(({ path, url }) => !path !== !url || "needs either path or url")),
  ),
  observability: optional(
    Schema.Struct({
      url: HttpUrl,
      tokenUrl: HttpUrl,
      audience: Schema.NonEmptyString,
      clientId: optional(Schema.String),
      clientSecret: optional(Secret),
    }),
  ),
  addOns: optional(AddOnSettings),
  operations: optional(RoleSettings),
  serverless: optional(ServerlessSettings),
  gardener: optional(
    Schema.Struct({
      kubeconfigPath: optional(Schema.String),
      projectName: name(10),
      namespace: optional(name(63)),
      retryAfter: optional(PositiveDuration),
    }),
  ),
})
export type Settings = typeof Settings.Type

export const defaultCertDir: string = path.join(tmpdir(), "k8s-webhook-server", "serving-certs")

const maxBytes = 1 << 20

const decodeSettings = Schema.decodeUnknownEither(Settings, { errors: "all", onExcessProperty: "error" })

export const parse = (text: string): Either.Either<Settings, string> =>
  // Every scalar but null is read as text, so quotes change nothing and a name such as 007 or 1e3 stays as written.
  Either.flatMap(ConfigText.parseYaml(text, { schema: "failsafe", customTags: ["null"] }), (value) =>
    Predicate.isRecord(value)
      ? Either.mapLeft(decodeSettings(value), (error) => ConfigText.problemsOf(Settings.ast, error))
      : Either.left("it must be a map of settings"),
  )

/** A fault in what the file says. */
export const invalid = (file: string | undefined, problem: string): StartupError =>
  new StartupError({
    message: `cannot use the config ${file}: ${problem}`,
    remedy: "Correct the file; docs/host.md lists the settings",
  })

const read = async (file: string): Promise<string> => {
  const found = await stat(file).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "ENOENT" ? new Error("there is no such file") : error
  })
  if (found.isDirectory()) throw new Error("it is a directory")
  if (found.size > maxBytes || found.isCharacterDevice()) throw new Error("it is larger than 1 MiB")
  return ConfigText.textOf(await readFile(file))
}

export const load = (file: string | undefined): Effect.Effect<Settings, StartupError> => {
  if (file === undefined) {
    const remedy = 'Pass --config FILE. The least that it must hold is "installation: <a name for this control plane>"'
    return new StartupError({ message: "no config file was given", remedy })
  }
  const unreadable = (cause: unknown) =>
    new StartupError({ message: invalid(file, messageOf(cause)).message, remedy: "Check the path given to --config" })
  return Effect.flatMap(Effect.tryPromise({ try: () => read(file), catch: unreadable }), (text) =>
    Either.mapLeft(parse(text), (problem) => invalid(file, problem)),
  )
}
