import { inflateSync } from "node:zlib"
import { Schema } from "effect"

// A megabyte of pack can hold a gigabyte of files, and the library inflates them all in the process that serves hosts.

const limits = { bytes: 128 << 20, objects: 100_000 }

const [offsetDelta, refDelta] = [6, 7]

const decodeInflated = Schema.decodeUnknownSync(
  Schema.Struct({ buffer: Schema.Uint8ArrayFromSelf, engine: Schema.Struct({ bytesWritten: Schema.Number }) }),
)

/** Seven bits to a byte, the lowest first, but only `firstBits` of the first. Gives the number, and where it ends. */
const numberAt = (bytes: Uint8Array, start: number, firstBits = 7): readonly [value: number, end: number] => {
  let [value, scale, at] = [(bytes[start] ?? 0) % 2 ** firstBits, 2 ** firstBits, start]
  for (; (bytes[at] ?? 0) >= 0x80; scale *= 0x80) value += ((bytes[++at] ?? 0) % 0x80) * scale
  return [value, at + 1]
}

/** Throws if the pack's objects would take too much memory. It holds one at a time, and none that is past the limit. */
export const checkSize = (pack: Buffer): void => {
  const count = pack.readUInt32BE(8)
  const refuse = () => new Error(`its newest commit has over ${limits.bytes >> 20} MiB or ${limits.objects} files`)
  if (count > limits.objects) throw refuse()
  for (let [i, at, total] = [0, 12, 0]; i < count; i++) {
    const type = (pack.readUInt8(at) >> 4) & 7
    const [size, end] = numberAt(pack, at, 4)
    const start = type === offsetDelta ? numberAt(pack, end)[1] : end + (type === refDelta ? 20 : 0)
    if (!(total + size <= limits.bytes)) throw refuse()
    const { buffer, engine } = decodeInflated(
      inflateSync(pack.subarray(start), { info: true, maxOutputLength: size + 1 }),
    )
    // A delta begins with the sizes of its base and of its result.
    total += size + (type >= offsetDelta ? numberAt(buffer, numberAt(buffer, 0)[1])[0] : 0)
    if (!(total <= limits.bytes)) throw refuse()
    at = start + engine.bytesWritten
  }
}
