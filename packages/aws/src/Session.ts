import type { EC2 } from "@aws-sdk/client-ec2"
import type { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2"
import type { IAM } from "@aws-sdk/client-iam"
import type { KMS } from "@aws-sdk/client-kms"
import type { ResourceGroupsTaggingAPI } from "@aws-sdk/client-resource-groups-tagging-api"
import type { Route53 } from "@aws-sdk/client-route-53"
import type { S3 } from "@aws-sdk/client-s3"
import type { ServiceQuotas } from "@aws-sdk/client-service-quotas"
import type { STSClientConfig } from "@aws-sdk/client-sts"
import { type CloudAccess, CloudError } from "@infra/core"
import { Duration, Effect } from "effect"
import { credentialsOf, type Keys } from "./Credentials.js"
import type { PolicyEdits } from "./PolicyEdits.js"
import { principalOf } from "./Principal.js"
import * as Service from "./Service.js"
import * as Throttle from "./Throttle.js"

export interface Options {
  /** Sends every call here instead of to AWS: an emulator, or a proxy. */
  readonly endpoint?: string | undefined
  /** Where STS, IAM and Route53 are called, which also picks the partition. Default: `us-east-1`. */
  readonly region?: string | undefined
  /** Stands in for the SDK's own credential chain. */
  readonly credentials?: Keys | undefined
  /** The name of a managed policy in each account, which bounds the roles and users that are made there. Default: none. */
  readonly permissionsBoundary?: string | undefined
  /** For how long after a create AWS may deny that the resource exists. Default: 5 minutes. */
  readonly consistencyWindow?: Duration.DurationInput | undefined
  /** How long an answer may take to begin. The whole call gets twice that. Default: 30 seconds. */
  readonly requestTimeout?: Duration.DurationInput | undefined
}

type Regional<Client> = (region: string) => Service.Service<Client>

interface Services {
  readonly ec2: Regional<EC2>
  readonly elb: Regional<ElasticLoadBalancingV2>
  readonly kms: Regional<KMS>
  readonly s3: Regional<S3>
  readonly serviceQuotas: Regional<ServiceQuotas>
  readonly tagging: Regional<ResourceGroupsTaggingAPI>
  readonly iam: Service.Service<IAM>
  readonly route53: Service.Service<Route53>
}

/** The services of one account, with credentials that were found to belong to it. */
export interface Session extends Services {
  readonly accountId: string
  readonly partition: string
  /** The region in which global services are called. */
  readonly home: string
  /** The ARN of the user or role that makes the calls. */
  readonly principal: string
  /** The ARN of the policy that bounds our roles and users. */
  readonly boundary: string | undefined
  readonly consistencyWindow: Duration.DurationInput
  readonly policyEdits: PolicyEdits
}

type Credentials = STSClientConfig["credentials"]

/** A session is replaced every few minutes and never closed, so its idle connections must end by themselves. */
const idle = { timeout: 5_000 }

const configOf = ({ endpoint, requestTimeout = "30 seconds" }: Options, region: string, credentials?: Credentials) => ({
  region,
  endpoint,
  // Each client gets a copy, because the SDK writes into the credentials that it is given.
  credentials: typeof credentials === "object" ? { ...credentials } : credentials,
  // The SDK's own retries would repeat a create whose reply was lost.
  maxAttempts: 1,
  defaultsMode: "standard" as const,
  requestHandler: {
    requestTimeout: Duration.toMillis(requestTimeout),
    throwOnRequestTimeout: true,
    httpAgent: idle,
    httpsAgent: idle,
  },
})

type Config = ReturnType<typeof configOf>

type Connect = <Client extends Service.SdkClient>(
  name: Throttle.ServiceName,
  load: (config: Config) => Promise<Client>,
) => Regional<Client>

/** Makes a service's client once for each region. */
const connector =
  (account: string, throttles: Throttle.Throttles, configIn: (region: string) => Config): Connect =>
  <Client extends Service.SdkClient>(name: Throttle.ServiceName, load: (config: Config) => Promise<Client>) => {
    const made = new Map<string, Service.Service<Client>>()
    return (region: string) => {
      const known = made.get(region)
      if (known) return known
      const config = configIn(region)
      const { requestTimeout } = config.requestHandler
      const service = Service.make(name, throttles(account, name, region), requestTimeout, () => load(config))
      made.set(region, service)
      return service
    }
  }

const servicesOf = (connect: Connect, home: string): Services => ({
  ec2: connect("ec2", async (config) => new (await import("@aws-sdk/client-ec2")).EC2(config)),
  elb: connect(
    "elasticloadbalancing",
    async (config) => new (await import("@aws-sdk/client-elastic-load-balancing-v2")).ElasticLoadBalancingV2(config),
  ),
  kms: connect("kms", async (config) => new (await import("@aws-sdk/client-kms")).KMS(config)),
  s3: connect(
    "s3",
    async (config) =>
      new (await import("@aws-sdk/client-s3")).S3({ ...config, forcePathStyle: config.endpoint !== undefined }),
  ),
  serviceQuotas: connect(
    "servicequotas",
    async (config) => new (await import("@aws-sdk/client-service-quotas")).ServiceQuotas(config),
  ),
  tagging: connect(
    "tag",
    async (config) =>
      new (await import("@aws-sdk/client-resource-groups-tagging-api")).ResourceGroupsTaggingAPI(config),
  ),
  iam: connect("iam", async (config) => new (await import("@aws-sdk/client-iam")).IAM(config))(home),
  route53: connect("route53", async (config) => new (await import("@aws-sdk/client-route-53")).Route53(config))(home),
})

/** What all sessions of one driver have in common. */
interface Shared {
  readonly options: Options
  readonly throttles: Throttle.Throttles
  readonly policyEdits: PolicyEdits
}

export const open = (
  access: CloudAccess,
  { options, throttles, policyEdits }: Shared,
): Effect.Effect<Session, CloudError> =>
  Effect.gen(function* () {
    const { accountId } = access
    const home = options.region ?? "us-east-1"
    const credentials = yield* credentialsOf(access, options.credentials, configOf(options, home))
    const configIn = (region: string) => configOf(options, region, credentials)

    // So far the account is only claimed, and a false claim must not use up the real owner's calls.
    const unproven = connector(accountId, Throttle.shared(), configIn)
    const sts = unproven("sts", async (config) => new (await import("@aws-sdk/client-sts")).STS(config))(home)
    const { Account, Arn = "" } = yield* sts.read("GetCallerIdentity", (client, abort) =>
      client.getCallerIdentity({}, abort),
    )
    if (Account !== accountId) {
      const message = `The credentials belong to the AWS account ${Account}, not ${accountId}`
      return yield* new CloudError({ kind: "Denied", message })
    }
    const services = servicesOf(connector(accountId, throttles, configIn), home)
    const partition = Arn.split(":")[1] ?? "aws"
    return {
      ...services,
      accountId,
      home,
      policyEdits,
      partition,
      boundary:
        options.permissionsBoundary && iamArn({ partition, accountId }, `policy/${options.permissionsBoundary}`),
      principal: access.assumeRole?.role ?? (yield* principalOf(Arn, services.iam)),
      consistencyWindow: options.consistencyWindow ?? "5 minutes",
    }
  })

/** The ARN of something in IAM, such as `role/name` or `root`. */
export const iamArn = ({ partition, accountId }: Pick<Session, "partition" | "accountId">, resource: string): string =>
  `arn:${partition}:iam::${accountId}:${resource}`
