import type { Json } from "@infra/core"

export interface Placement {
  /** The cloud's id for the network. */
  readonly networkId: string
  readonly cidr: string
  readonly zones: ReadonlyArray<string>
}

/** What one of Gardener's provider extensions wants to be told. */
export interface ShootProvider {
  readonly type: string
  /** The keys of its Secret, each with the other spellings that people use. It refuses any key beyond these. */
  readonly secretKeys: Readonly<Record<string, ReadonlyArray<string>>>
  readonly bootVolume: { readonly type: string; readonly size: string }
  readonly nodesCidr: (placement: Placement) => string
  readonly infrastructureConfig: (placement: Placement) => Json.JsonObject
  readonly controlPlaneConfig: (placement: Placement) => Json.JsonObject
  readonly networkIdOf: (infrastructureConfig: unknown) => string | undefined
  /** The merge patch that gives a live config the zones that it lacks, if it lacks any. */
  readonly addZones: (infrastructureConfig: unknown, placement: Placement) => Json.JsonObject | undefined
}
