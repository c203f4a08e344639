// As much of DER (X.690) as it takes to write a certificate. Nothing here reads any.

const lengthOf = (length: number): Array<number> => {
  if (length < 0x80) return [length]
  const bytes: Array<number> = []
  for (let rest = length; rest > 0; rest >>>= 8) bytes.unshift(rest & 0xff)
  return [0x80 | bytes.length, ...bytes]
}

const tagged = (tag: number, ...parts: ReadonlyArray<Uint8Array>): Buffer => {
  const length = parts.reduce((sum, part) => sum + part.length, 0)
  return Buffer.concat([Buffer.from([tag, ...lengthOf(length)]), ...parts])
}

export const sequence = (...items: ReadonlyArray<Uint8Array>): Buffer => tagged(0x30, ...items)

export const setOfOne = (item: Uint8Array): Buffer => tagged(0x31, item)

export const yes: Buffer = tagged(0x01, Buffer.from([0xff]))

/** From the fewest bytes that hold it in two's complement. */
export const integer = (bytes: ReadonlyArray<number> | Uint8Array): Buffer => tagged(0x02, Buffer.from(bytes))

export const bits = (bytes: Uint8Array, unused = 0): Buffer => tagged(0x03, Buffer.from([unused]), bytes)

export const octets = (bytes: Uint8Array): Buffer => tagged(0x04, bytes)

export const text = (value: string): Buffer => tagged(0x0c, Buffer.from(value))

export const explicit = (number: number, item: Uint8Array): Buffer => tagged(0xa0 | number, item)

export const implicit = (number: number, content: Uint8Array): Buffer => tagged(0x80 | number, content)

const base128 = (arc: number): Array<number> => {
  const digits = [arc & 0x7f]
  for (let rest = arc >>> 7; rest > 0; rest >>>= 7) digits.unshift(0x80 | (rest & 0x7f))
  return digits
}

export const oid = (dotted: string): Buffer => {
  const [first = 0, second = 0, ...rest] = dotted.split(".").map(Number)
  return tagged(0x06, Buffer.from([40 * first + second, ...rest].flatMap(base128)))
}

/** In whole seconds, and with a year of two digits until 2049, as RFC 5280 demands. */
export const time = (date: Date): Buffer => {
  const digits = `${date.toISOString().slice(0, 19).replace(/\D/g, "")}Z`
  return date.getUTCFullYear() < 2050 ? tagged(0x17, Buffer.from(digits.slice(2))) : tagged(0x18, Buffer.from(digits))
}
