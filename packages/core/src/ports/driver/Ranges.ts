import * as Cidr from "../../api/Cidr.js"

interface Shares {
  readonly nodes: Cidr.Cidr
  readonly loadBalancers: Cidr.Cidr
  /** Where the ranges come from that endpoint services translate their consumers' addresses to. */
  readonly translation: Cidr.Cidr
}

/**
 * How a Network's range is divided where subnets span a region. The data plane builds on the first two shares and the
 * cloud on the third, and subnets can't move, so this never changes.
 */
export const regionalShares = (cidr: string): Shares => {
  const range = Cidr.parse(cidr)
  if (!range) throw new Error(`${cidr} is not an IPv4 range`)
  return { nodes: Cidr.part(range, 1, 0), loadBalancers: Cidr.part(range, 2, 2), translation: Cidr.part(range, 2, 3) }
}
