import type { STSClientConfig } from "@aws-sdk/client-sts"
import { type CloudAccess, CloudError } from "@infra/core"
import { Effect, Redacted } from "effect"
import { RoleNotAssumed } from "./Errors.js"

export interface Keys {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string | undefined
}

const keysOf = ({ secret }: CloudAccess): Effect.Effect<Keys | undefined, CloudError> => {
  if (!secret) return Effect.succeed(undefined)
  const entries = Redacted.value(secret)
  // A key read from a file, or piped through base64, usually ends in a newline.
  const accessKeyId = (entries.accessKeyID ?? entries.accessKeyId)?.trim()
  const secretAccessKey = entries.secretAccessKey?.trim()
  if (accessKeyId && secretAccessKey) {
    return Effect.succeed({ accessKeyId, secretAccessKey, sessionToken: entries.sessionToken?.trim() })
  }
  return new CloudError({
    kind: "Denied",
    message: "The Account's Secret needs the keys accessKeyID and secretAccessKey",
  })
}

/** What to sign with. Undefined leaves that to the SDK's own chain. `sts` says how to reach STS for a role. */
export const credentialsOf = (
  access: CloudAccess,
  fallback: Keys | undefined,
  sts: STSClientConfig,
): Effect.Effect<STSClientConfig["credentials"], CloudError> =>
  Effect.gen(function* () {
    const keys = (yield* keysOf(access)) ?? fallback
    if (!access.assumeRole) return keys
    const { role, externalId } = access.assumeRole
    const { fromTemporaryCredentials } = yield* Effect.promise(() => import("@aws-sdk/credential-providers"))
    const assume = fromTemporaryCredentials({
      params: { RoleArn: role, ExternalId: externalId, RoleSessionName: "infra-provider" },
      masterCredentials: keys,
      clientConfig: sts,
    })
    return (properties) => assume(properties).catch((cause: unknown) => Promise.reject(new RoleNotAssumed(role, cause)))
  })
