import { Schema } from "effect"

export const apiVersion = "aws.provider.extensions.gardener.cloud/v1alpha1"

/** What marks a provider config as being of this kind. */
export const headerOf = (kind: string): Schema.Schema<{ readonly apiVersion: string; readonly kind: string }> =>
  Schema.Struct({
    apiVersion: Schema.String.pipe(Schema.filter((given) => given === apiVersion || `must be ${apiVersion}`)),
    kind: Schema.String.pipe(Schema.filter((given) => given === kind || `must be ${kind}`)),
  })

const Zone = Schema.Struct({
  name: Schema.String,
  workers: Schema.String,
  public: Schema.String,
  internal: Schema.String,
})
export type Zone = typeof Zone.Type

/** An InfrastructureConfig in the one form that the stand-in builds: subnets of its own in a VPC that exists. */
export const Infrastructure = Schema.Struct({
  networks: Schema.Struct({
    vpc: Schema.Struct({ id: Schema.String, cidr: Schema.optional(Schema.String) }),
    zones: Schema.NonEmptyArray(Zone),
  }),
})
export type Infrastructure = typeof Infrastructure.Type

export const rangesOf = (zone: Zone): ReadonlyArray<string> => [zone.workers, zone.public, zone.internal]
