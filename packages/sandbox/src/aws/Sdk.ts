import { EC2 } from "@aws-sdk/client-ec2"
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2"
import { IAM } from "@aws-sdk/client-iam"
import { KMS } from "@aws-sdk/client-kms"
import { Route53 } from "@aws-sdk/client-route-53"
import { S3 } from "@aws-sdk/client-s3"
import { Effect } from "effect"
import { attempt, type SandboxError } from "../SandboxError.js"

/** Where calls go, and as whom. The emulator tells accounts apart by access key, and checks no secret. */
export interface Target {
  readonly endpoint: string
  readonly region: string
  readonly accessKey: string
}

const settingsOf = ({ endpoint, region, accessKey }: Target) => ({
  endpoint,
  region,
  credentials: { accessKeyId: accessKey, secretAccessKey: "unchecked" },
  defaultsMode: "standard" as const,
  maxAttempts: 1,
  requestHandler: { requestTimeout: 30_000, throwOnRequestTimeout: true },
})

const using =
  <Client extends { destroy(): void }>(service: string, make: (target: Target) => Client) =>
  <A>(target: Target, use: (client: Client) => Promise<A>): Effect.Effect<A, SandboxError> =>
    Effect.acquireUseRelease(
      Effect.sync(() => make(target)),
      (client) => attempt(`call ${service}`, () => use(client)),
      (client) => Effect.sync(() => client.destroy()),
    )

type Using<Client> = <A>(target: Target, use: (client: Client) => Promise<A>) => Effect.Effect<A, SandboxError>

export const ec2: Using<EC2> = using("EC2", (target) => new EC2(settingsOf(target)))
export const iam: Using<IAM> = using("IAM", (target) => new IAM(settingsOf(target)))
export const elb: Using<ElasticLoadBalancingV2> = using(
  "ELB",
  (target) => new ElasticLoadBalancingV2(settingsOf(target)),
)
export const kms: Using<KMS> = using("KMS", (target) => new KMS(settingsOf(target)))
export const route53: Using<Route53> = using("Route 53", (target) => new Route53(settingsOf(target)))
export const s3: Using<S3> = using("S3", (target) => new S3({ ...settingsOf(target), forcePathStyle: true }))

/** Turns the AWS errors with these codes into `undefined`. */
export const absentOn =
  (...codes: ReadonlyArray<string>) =>
  <A>(call: Effect.Effect<A, SandboxError>): Effect.Effect<A | undefined, SandboxError> =>
    Effect.catchIf(
      call,
      ({ cause }) => cause instanceof Error && codes.includes(cause.name),
      () => Effect.succeed(undefined),
    )

export const where = (name: string, value: string): { Filters: Array<{ Name: string; Values: Array<string> }> } => ({
  Filters: [{ Name: name, Values: [value] }],
})

export const tagList = (tags: Readonly<Record<string, string>>): Array<{ Key: string; Value: string }> =>
  Object.entries(tags).map(([Key, Value]) => ({ Key, Value }))

/** Every item on every page. */
export const all = async <Page, A>(
  pages: AsyncIterable<Page>,
  itemsOf: (page: Page) => ReadonlyArray<A> | undefined,
): Promise<Array<A>> => {
  const items: Array<A> = []
  for await (const page of pages) items.push(...(itemsOf(page) ?? []))
  return items
}
