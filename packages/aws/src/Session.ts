import type { EC2 } from "@aws-sdk/client-ec2"
import type { IAM } from "@aws-sdk/client-iam"
import type { S3 } from "@aws-sdk/client-s3"
import { type CloudAccess, CloudError } from "@infra/core"
import { Duration, Effect, Redacted } from "effect"
import * as Service from "./Service.js"

export interface Options {
  /** Sends every call here instead of to AWS: an emulator, or a proxy. */
  readonly endpoint?: string | undefined
  /** Where STS and IAM are called, which also picks the partition. Default: `us-east-1`. */
  readonly region?: string | undefined
  /** Stands in for the SDK's own credential chain. */
  readonly credentials?: Keys | undefined
  /** For how long after a create AWS may deny that the resource exists. Default: 5 minutes. */
  readonly consistencyWindow?: Duration.DurationInput | undefined
  /** How long one call may take. Default: 30 seconds. */
  readonly requestTimeout?: Duration.DurationInput | undefined
}

interface Keys {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string | undefined
}

/** The services of one account, with credentials that were found to belong to it. */
export interface Session {
  readonly accountId: string
  readonly partition: string
  readonly consistencyWindow: Duration.DurationInput
  readonly ec2: (region: string) => Service.Service<EC2>
  readonly s3: (region: string) => Service.Service<S3>
  readonly iam: Service.Service<IAM>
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

const perRegion = <A>(make: (region: string) => A): ((region: string) => A) => {
  const made = new Map<string, A>()
  return (region) => {
    const service = made.get(region) ?? make(region)
    made.set(region, service)
    return service
  }
}

export const open = (access: CloudAccess, options: Options): Effect.Effect<Session, CloudError> =>
  Effect.gen(function* () {
    const home = options.region ?? "us-east-1"
    const requestTimeout = Duration.toMillis(options.requestTimeout ?? "30 seconds")
    const base = (region: string) => ({
      region,
      endpoint: options.endpoint,
      // The SDK's own retries would repeat a create whose reply was lost.
      maxAttempts: 1,
      defaultsMode: "standard" as const,
      requestHandler: { requestTimeout, throwOnRequestTimeout: true },
    })
    const keys = (yield* keysOf(access)) ?? options.credentials
    const { assumeRole } = access
    const credentials = assumeRole
      ? (yield* Effect.promise(() => import("@aws-sdk/credential-providers"))).fromTemporaryCredentials({
          params: { RoleArn: assumeRole.role, ExternalId: assumeRole.externalId, RoleSessionName: "infra-provider" },
          masterCredentials: keys,
          clientConfig: base(home),
        })
      : keys
    // Each client gets a copy, because the SDK writes into the credentials that it is given.
    const config = (region: string) => ({
      ...base(region),
      credentials: typeof credentials === "object" ? { ...credentials } : credentials,
    })

    const sts = Service.make("sts", async () => new (await import("@aws-sdk/client-sts")).STS(config(home)))
    const caller = yield* sts.read("GetCallerIdentity", (client, abort) => client.getCallerIdentity({}, abort))
    if (caller.Account !== access.accountId) {
      const message = `The credentials belong to the AWS account ${caller.Account}, not ${access.accountId}`
      return yield* new CloudError({ kind: "Denied", message })
    }
    const forcePathStyle = options.endpoint !== undefined
    return {
      accountId: access.accountId,
      partition: caller.Arn?.split(":")[1] ?? "aws",
      consistencyWindow: options.consistencyWindow ?? "5 minutes",
      iam: Service.make("iam", async () => new (await import("@aws-sdk/client-iam")).IAM(config(home))),
      ec2: perRegion((region) =>
        Service.make("ec2", async () => new (await import("@aws-sdk/client-ec2")).EC2(config(region))),
      ),
      s3: perRegion((region) =>
        Service.make(
          "s3",
          async () => new (await import("@aws-sdk/client-s3")).S3({ ...config(region), forcePathStyle }),
        ),
      ),
    }
  })
