/** The PROXY protocol's header, in either version. */

const v1 = Buffer.from("PROXY ")
const v2 = Buffer.from("0d0a0d0a000d0a515549540a", "hex")
const longestV1 = 107

const mayBe = (bytes: Buffer, signature: Buffer) =>
  bytes.subarray(0, signature.length).equals(signature.subarray(0, bytes.length))

/** How many of a connection's first bytes are a header, which is 0 if they begin with something else. */
export const lengthIn = (bytes: Buffer): number | "incomplete" | "invalid" => {
  if (mayBe(bytes, v2)) {
    if (bytes.length < 16) return "incomplete"
    if (bytes[12] !== 0x20 && bytes[12] !== 0x21) return "invalid"
    const length = 16 + bytes.readUInt16BE(14)
    return bytes.length < length ? "incomplete" : length
  }
  if (!mayBe(bytes, v1)) return 0
  const end = bytes.subarray(0, longestV1).indexOf("\r\n")
  if (end < 0) return bytes.length < longestV1 ? "incomplete" : "invalid"
  return /^PROXY (UNKNOWN.*|TCP[46] \S+ \S+ \d+ \d+)$/.test(bytes.toString("latin1", 0, end)) ? end + 2 : "invalid"
}
