import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { EC2 } from "@aws-sdk/client-ec2"
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2"
import { IAM } from "@aws-sdk/client-iam"
import { KMS } from "@aws-sdk/client-kms"
import { Route53 } from "@aws-sdk/client-route-53"
import { STS } from "@aws-sdk/client-sts"
import { Effect, Layer, ManagedRuntime } from "effect"
import { afterAll } from "vitest"
import * as Aws from "../src/aws/Aws.js"
import * as Programs from "../src/programs/Programs.js"
import { Settings, settingsOf } from "../src/Settings.js"
import { claim, Directory, layoutOf } from "../src/system/Directory.js"

export const region = "us-west-2"

export interface Clients {
  readonly ec2: EC2
  readonly elb: ElasticLoadBalancingV2
  readonly iam: IAM
  readonly kms: KMS
  readonly route53: Route53
  readonly sts: STS
}

interface Cloud {
  readonly aws: Aws.Aws["Type"]
  readonly as: (accessKey: string) => Clients
  readonly inAccount: (account: string) => Promise<Clients>
  /** The ids in the inventory that have this type. */
  readonly ids: (type: string) => Promise<ReadonlyArray<string>>
}

/** moto behind the strict layer, until the file's tests have run. */
export const start = async (): Promise<Cloud> => {
  const root = mkdtempSync(path.join(tmpdir(), "infra-sandbox-test-"))
  const layout = layoutOf(path.join(root, "sandbox"))
  const runtime = Layer.scoped(Aws.Aws, Aws.start).pipe(
    Layer.provide(Layer.scoped(Programs.Programs, Effect.zipRight(claim(layout), Programs.obtain))),
    Layer.provide([Layer.succeed(Directory, layout), Layer.succeed(Settings, settingsOf(process.env))]),
    ManagedRuntime.make,
  )
  afterAll(() => runtime.dispose().then(() => rmSync(root, { recursive: true })))
  const aws = await runtime.runPromise(Aws.Aws)

  const as = (accessKeyId: string): Clients => {
    const credentials = { accessKeyId, secretAccessKey: "dummy" }
    const settings = { endpoint: aws.endpoint, region, credentials, maxAttempts: 1, defaultsMode: "standard" as const }
    return {
      ec2: new EC2(settings),
      elb: new ElasticLoadBalancingV2(settings),
      iam: new IAM(settings),
      kms: new KMS(settings),
      route53: new Route53(settings),
      sts: new STS(settings),
    }
  }
  return {
    aws,
    as,
    inAccount: async (account) => {
      const role = { RoleArn: `arn:aws:iam::${account}:role/absent`, RoleSessionName: "test" }
      return as((await as("USER").sts.assumeRole(role)).Credentials?.AccessKeyId ?? "")
    },
    ids: async (type) => (await runtime.runPromise(aws.list)).filter((each) => each.type === type).map(({ id }) => id),
  }
}

/** The name of the error with which a call is refused. */
export const refusal = (call: Promise<unknown>): Promise<string> =>
  call.then(
    () => "none",
    (error: Error) => error.name,
  )
