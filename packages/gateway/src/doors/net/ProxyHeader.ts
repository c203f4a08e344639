import { isIP } from "node:net"
import ipaddr from "ipaddr.js"
import type { Parsed } from "./Inbox.js"
import { canonical, type Peer } from "./Peer.js"

/** `local` is a balancer that speaks for itself, as in a health check. */
type Header = Peer | "local"

const v1 = Buffer.from("PROXY ")
const v2 = Buffer.from("0d0a0d0a000d0a515549540a", "hex")
const maxLine = 107
/** Room for the extensions that clouds add. */
const maxBody = 2048

const mayBe = (signature: Buffer, bytes: Buffer) =>
  signature.subarray(0, bytes.length).equals(bytes.subarray(0, signature.length))

const parseLine = (bytes: Buffer): Parsed<Header> => {
  const end = bytes.subarray(0, maxLine).indexOf("\r\n")
  if (end < 0) return bytes.length < maxLine ? "incomplete" : "malformed"
  const [line, size] = [bytes.toString("latin1", v1.length, end), end + 2]
  if (/^UNKNOWN( |$)/.test(line)) return { value: "local", size }
  const [, family, from = "", to = "", ...ports] = /^TCP([46]) ([\w.:]+) ([\w.:]+) (\d+) (\d+)$/.exec(line) ?? []
  const [port = 0, localPort = 0] = ports.map(Number)
  const isAddress = (text: string) => isIP(text) === Number(family) && ipaddr.isValid(text)
  if (!isAddress(from) || !isAddress(to) || Math.max(port, localPort) > 65_535) return "malformed"
  return { value: { address: canonical(from), port, localAddress: canonical(to), localPort }, size }
}

const parseBlock = (bytes: Buffer): Parsed<Header> => {
  if (bytes.length < 16) return "incomplete"
  const [command, family, length] = [bytes[12], bytes[13], bytes.readUInt16BE(14)]
  if ((command !== 0x20 && command !== 0x21) || length > maxBody) return "malformed"
  const size = 16 + length
  if (bytes.length < size) return "incomplete"
  if (command === 0x20 || family === 0) return { value: "local", size }
  const width = family === 0x11 ? 4 : 16
  if ((family !== 0x11 && family !== 0x21) || length < 2 * width + 4) return "malformed"
  const addressAt = (at: number) => canonical(ipaddr.fromByteArray([...bytes.subarray(at, at + width)]).toString())
  const [port, localPort] = [bytes.readUInt16BE(16 + 2 * width), bytes.readUInt16BE(18 + 2 * width)]
  return { value: { address: addressAt(16), port, localAddress: addressAt(16 + width), localPort }, size }
}

/** Either version of the PROXY protocol. */
export const parse = (bytes: Buffer): Parsed<Header> => {
  if (mayBe(v2, bytes)) return parseBlock(bytes)
  return mayBe(v1, bytes) ? parseLine(bytes) : "malformed"
}

/** Says that the sender speaks for itself. */
export const local: Buffer = Buffer.from([...v2, 0x20, 0, 0, 0])

/** Version 2. */
export const encode = ({ address, port, localAddress, localPort }: Peer): Buffer => {
  const ends = [ipaddr.parse(address), ipaddr.parse(localAddress)]
  const isV4 = ends.every((end) => end.kind() === "ipv4")
  const body = ends
    .flatMap((end) => (!isV4 && end instanceof ipaddr.IPv4 ? end.toIPv4MappedAddress() : end).toByteArray())
    .concat(port >> 8, port & 0xff, localPort >> 8, localPort & 0xff)
  return Buffer.from([...v2, 0x21, isV4 ? 0x11 : 0x21, 0, body.length, ...body])
}
