import ipaddr from "ipaddr.js"

/** An IPv4 range. */
export interface Cidr {
  /** Its first address, as a number. */
  readonly base: number
  readonly prefix: number
}

const sizeOf = (prefix: number): number => 2 ** (32 - prefix)

/** The range that `text` lies in, or undefined if it is not a dotted IPv4 address with a prefix length. */
export const parse = (text: string): Cidr | undefined => {
  const [address = ""] = text.split("/")
  if (!ipaddr.IPv4.isValidFourPartDecimal(address) || !ipaddr.IPv4.isValidCIDR(text)) return undefined
  const base = Buffer.from(ipaddr.IPv4.networkAddressFromCIDR(text).toByteArray()).readUInt32BE()
  return { base, prefix: ipaddr.IPv4.parseCIDR(text)[1] }
}

export const format = ({ base, prefix }: Cidr): string =>
  `${[24, 16, 8, 0].map((shift) => (base >>> shift) & 255).join(".")}/${prefix}`

export const contains = (outer: Cidr, inner: Cidr): boolean =>
  inner.prefix >= outer.prefix && inner.base >= outer.base && inner.base < outer.base + sizeOf(outer.prefix)

/** The `index`th of the `2 ** bits` equal parts of a range. */
export const part = (range: Cidr, bits: number, index: number): Cidr => ({
  base: range.base + index * sizeOf(range.prefix + bits),
  prefix: range.prefix + bits,
})

export const overlaps = (a: Cidr, b: Cidr): boolean => contains(a, b) || contains(b, a)
