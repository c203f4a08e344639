import { Effect, Schema } from "effect"
import * as Yaml from "yaml"
import type { Denials } from "../../permissions/Denials.js"
import * as Published from "../../permissions/Published.js"
import { attempt, type SandboxError } from "../../SandboxError.js"
import type { Call, Holder } from "../Api.js"
import { forbidden, type Refusal } from "../Refusal.js"
import * as Condition from "./Condition.js"
import { methods } from "./Methods.js"

/** The refusal of a call that the published roles do not allow. Only a token with a `holder` is judged. */
type Check = (action: string, path: string, call: Omit<Call, "now">) => Refusal | undefined

const Role = Schema.Struct({ includedPermissions: Schema.Array(Schema.String) })
const Expression = Schema.Struct({ expression: Schema.String })

const read = <A>(schema: Schema.Schema<A>, name: string) =>
  Schema.decodeUnknownSync(schema)(Yaml.parse(Published.read("gcp", `${name}.yaml`)))

const permissionsIn = (...roles: ReadonlyArray<string>): ReadonlySet<string> =>
  new Set(roles.flatMap((role) => read(Role, role).includedPermissions))

const kmsTypes = [
  ["CryptoKeyVersion", /projects\/.*\/cryptoKeyVersions\/[^/:]+/],
  ["CryptoKey", /projects\/.*\/cryptoKeys\/[^/:]+/],
  ["KeyRing", /projects\/.*\/keyRings\/[^/:]+/],
] as const

/** What the path names, which for a create or a list is the parent. Elsewhere a condition has nothing to go by. */
const resourceAt = (path: string, { bucket, object, folder }: Call["params"]): Condition.Resource | undefined => {
  const inBucket = (type: string, rest = "") => ({
    type: `storage.googleapis.com/${type}`,
    name: `projects/_/buckets/${bucket}${rest}`,
  })
  if (bucket && object) return inBucket("Object", `/objects/${object}`)
  if (bucket && folder) return inBucket("ManagedFolder", `/managedFolders/${folder}`)
  if (bucket) return inBucket("Bucket")
  for (const [type, pattern] of kmsTypes) {
    const name = pattern.exec(path)?.[0]
    if (name) return { type: `cloudkms.googleapis.com/${type}`, name }
  }
  return undefined
}

const load = attempt("read the published GCP roles", () => {
  const inProject: Record<Holder, ReadonlySet<string>> = {
    host: permissionsIn("read", "write", "keys", "project-policy"),
    reader: permissionsIn("read"),
    quotas: permissionsIn("quotas"),
  }
  const conditional: typeof inProject = {
    host: permissionsIn("read-data", "write-data"),
    reader: permissionsIn("read-data"),
    quotas: permissionsIn(),
  }
  return {
    inProject,
    conditional,
    onAccounts: permissionsIn("host"),
    onKeys: permissionsIn("customer-key"),
    condition: Condition.parse(read(Expression, "condition").expression),
  }
})

/** The roles hold in every project, and every key's owner is taken to have granted the role for a customer's key. */
export const make = (denials: Denials): Effect.Effect<Check, SandboxError> =>
  Effect.map(
    load,
    ({ inProject, conditional, onAccounts, onKeys, condition }): Check =>
      (action, path, call) => {
        const { holder, email } = call
        if (!holder) return undefined
        const resource = resourceAt(path, call.params)
        const has = (permission: string) =>
          inProject[holder].has(permission) ||
          (!email && onAccounts.has(permission)) ||
          (conditional[holder].has(permission) && resource && (condition(resource) || onKeys.has(permission)))
        const needs = methods.get(action)
        const missing = needs?.find(({ permission, when }) => (when?.(call) ?? true) && !has(permission))
        if (needs && !missing) return undefined
        const message = missing
          ? `Permission '${missing.permission}' denied on resource '${resource?.name ?? path}' by the published roles.`
          : `Permission denied on '${action}', because the sandbox does not know what it needs.`
        denials.add(message)
        return forbidden(message)
      },
  )
