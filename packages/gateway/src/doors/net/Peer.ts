import { isIP, type Socket } from "node:net"
import ipaddr from "ipaddr.js"

/** A client, and the address that it dialled. */
export interface Peer {
  readonly address: string
  readonly port: number
  readonly localAddress: string
  readonly localPort: number
}

export type Network = readonly [ipaddr.IPv4 | ipaddr.IPv6, number]

/** One spelling for each address, with IPv4 as itself even on a socket that serves both families. */
export const canonical = (address: string): string => ipaddr.process(address.replace(/%.*/, "")).toString()

/** Nothing if the client has left already. */
export const of = ({ remoteAddress, remotePort = 0, localAddress, localPort = 0 }: Socket): Peer | undefined =>
  remoteAddress && localAddress
    ? { address: canonical(remoteAddress), port: remotePort, localAddress: canonical(localAddress), localPort }
    : undefined

export const networkOf = (cidr: string): Network | undefined =>
  isIP(cidr.split("/")[0] ?? "") !== 0 && ipaddr.isValidCIDR(cidr) ? ipaddr.parseCIDR(cidr) : undefined

export const isIn = (networks: ReadonlyArray<Network>, address: string): boolean => {
  const parsed = ipaddr.parse(address)
  return networks.some(([base, bits]) => base.kind() === parsed.kind() && parsed.match(base, bits))
}

/** What limits count by. One IPv6 host has a whole /64 to choose from. */
export const originOf = ({ address }: Peer): string =>
  address.includes(":") ? ipaddr.IPv6.parse(address).parts.slice(0, 4).join(":") : address
