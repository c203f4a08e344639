import type { CloudCall } from "./CloudResource.js"

/** One of an account's limits, and the way to learn how near it is. */
export interface CloudQuota {
  /** What it limits, in the same words for every cloud. Disks are counted in GiB. */
  readonly resource: "vpcs" | "addresses" | "nat_gateways" | "load_balancers" | "vcpus" | "disks" | "peerings"
  /** The cloud's own name or code for it, by which an increase is asked for. */
  readonly quota: string
  /** `global` if it holds for all regions together. */
  readonly region: string
  /** Where it holds for each zone or network, `usage` is that of the fullest. Undefined if the account lacks it. */
  readonly read: CloudCall<{ readonly limit: number; readonly usage: number } | undefined>
}
