import { Cidr } from "@infra/core/internal"
import { Option, Schema } from "effect"
import type { Placement, ShootProvider } from "./Provider.js"

const apiVersion = "aws.provider.extensions.gardener.cloud/v1alpha1"

const decodeConfig = Schema.decodeUnknownOption(
  Schema.Struct({
    networks: Schema.Struct({
      vpc: Schema.Struct({ id: Schema.optional(Schema.String) }),
      zones: Schema.Array(Schema.Struct({ name: Schema.String }, { key: Schema.String, value: Schema.Unknown })),
    }),
  }),
)
const networksOf = (config: unknown) => Option.getOrUndefined(decodeConfig(config))?.networks

/**
 * Each zone has a quarter of the range, by its place in the list, so adding a zone moves nothing. Half of that is for
 * nodes, an eighth each for public and internal load balancers, and the rest is spare.
 */
const zonesOf = ({ cidr, zones }: Placement) => {
  const range = Cidr.parse(cidr)
  if (!range) throw new Error(`${cidr} is not an IPv4 range`)
  return zones.map((name, index) => {
    const subnet = (bits: number, part: number) => Cidr.format(Cidr.part(Cidr.part(range, 2, index), bits, part))
    return { name, workers: subnet(1, 0), public: subnet(3, 4), internal: subnet(3, 5) }
  })
}

export const aws: ShootProvider = {
  type: "aws",
  secretKeys: { accessKeyID: ["accessKeyId"], secretAccessKey: [] },
  bootVolume: { type: "gp3", size: "50Gi" },
  nodesCidr: ({ cidr }) => cidr,
  infrastructureConfig: (placement) => ({
    apiVersion,
    kind: "InfrastructureConfig",
    // Backups would otherwise be paid for twice, at the NAT gateway too.
    networks: { vpc: { id: placement.networkId, gatewayEndpoints: ["s3"] }, zones: zonesOf(placement) },
  }),
  controlPlaneConfig: () => ({ apiVersion, kind: "ControlPlaneConfig" }),
  networkIdOf: (config) => networksOf(config)?.vpc.id,
  addZones: (config, placement) => {
    const live = networksOf(config)?.zones ?? []
    const added = zonesOf(placement).filter((zone) => !live.some(({ name }) => name === zone.name))
    return added.length > 0 ? { networks: { zones: [...live, ...added] } } : undefined
  },
}
