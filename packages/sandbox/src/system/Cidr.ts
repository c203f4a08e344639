import ipaddr from "ipaddr.js"

/** Whether this is an IPv4 range with no host bits set. */
export const isCanonical = (cidr: string): boolean =>
  ipaddr.IPv4.isValidCIDR(cidr) && cidr.startsWith(`${ipaddr.IPv4.networkAddressFromCIDR(cidr)}/`)

export const isValid = (cidr: string): boolean => ipaddr.isValidCIDR(cidr)

/** Whether all of `inner` lies in `outer`. False when either is no IPv4 range. */
export const covers = (outer: string, inner: string): boolean => {
  if (!ipaddr.IPv4.isValidCIDR(outer) || !ipaddr.IPv4.isValidCIDR(inner)) return false
  const [network, bits] = ipaddr.IPv4.parseCIDR(outer)
  const [address, innerBits] = ipaddr.IPv4.parseCIDR(inner)
  return innerBits >= bits && address.match(network, bits)
}

export const overlap = (a: string, b: string): boolean => covers(a, b) || covers(b, a)
