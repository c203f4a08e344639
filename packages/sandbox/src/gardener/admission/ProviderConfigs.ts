import { readFileSync } from "node:fs"
import { Effect, Either, Schema } from "effect"
import * as Crds from "../../kubernetes/Crds.js"
import { attempt, type SandboxError } from "../../SandboxError.js"
import type { Settings } from "../../Settings.js"
import * as AwsConfig from "../AwsConfig.js"
import type { ShootSpec } from "../Kinds.js"
import { decode, type Problems } from "./Problems.js"

/** Finds unknown keys and wrong types in a provider config of this kind. */
export type Check = (kind: string, config: unknown) => Problems

const Schemas = Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Object }))

/** Checks against the extension's JSON Schemas when `INFRA_UPSTREAM_CRDS` is set, and otherwise finds nothing. */
export const load: Effect.Effect<Check, SandboxError, Settings> = Effect.gen(function* () {
  const file = yield* Crds.upstreamFile("gardener/provider-config/schemas.json")
  if (!file) return () => []
  return yield* attempt(`read ${file}`, async (): Promise<Check> => {
    const schemas = Schema.decodeUnknownSync(Schemas)(readFileSync(file, "utf8"))
    const ajv = new (await import("ajv")).Ajv({ allErrors: true, strict: false })
    return (kind, config) => {
      const validate = ajv.compile(schemas[`${AwsConfig.apiVersion}/${kind}`] ?? false)
      validate(config)
      return (validate.errors ?? []).map(
        ({ instancePath, message, params }) => `${instancePath || "/"} ${message} ${JSON.stringify(params)}`,
      )
    }
  })
})

/** What is wrong with the form of each provider config in a spec. */
export const problems = ({ provider }: ShootSpec, check: Check): Problems => {
  const of = (field: string, kind: string, config: unknown): Problems =>
    config === undefined
      ? []
      : Either.match(decode(AwsConfig.headerOf(kind), config, `spec.provider.${field}`), {
          onLeft: ({ message }) => [message],
          onRight: () => check(kind, config).map((problem) => `spec.provider.${field}: ${problem}`),
        })
  return [
    ...of("infrastructureConfig", "InfrastructureConfig", provider.infrastructureConfig),
    ...of("controlPlaneConfig", "ControlPlaneConfig", provider.controlPlaneConfig),
    ...provider.workers.flatMap((pool) =>
      of(`workers[${pool.name}].providerConfig`, "WorkerConfig", pool.providerConfig),
    ),
  ]
}
