class Overrun extends Error {}

/** Reads the fields of one packet in turn. */
export class Reader {
  private readonly packet: Buffer
  private at = 0

  constructor(packet: Buffer) {
    this.packet = packet
  }

  get isDone(): boolean {
    return this.at >= this.packet.length
  }

  bytes(count: number): Buffer {
    if (count > this.packet.length - this.at) throw new Overrun()
    this.at += count
    return this.packet.subarray(this.at - count, this.at)
  }

  integer(width: number): number {
    return this.bytes(width).readUIntLE(0, width)
  }

  /** Up to a NUL. Some clients leave that off a packet's last field. */
  terminated(): Buffer {
    const end = this.packet.indexOf(0, this.at)
    const field = this.bytes((end < 0 ? this.packet.length : end) - this.at)
    if (end >= 0) this.at++
    return field
  }

  /** After a length-encoded size. No packet of a login is large enough for the longest form. */
  sized(): Buffer {
    const first = this.integer(1)
    if (first === 0xfb || first > 0xfd) throw new Overrun()
    return this.bytes(first < 0xfb ? first : this.integer(first - 0xfa))
  }

  /** Of a row in text form. */
  cell(): Buffer | null {
    if (this.packet[this.at] !== 0xfb) return this.sized()
    this.at++
    return null
  }
}

/** What `read` makes of the packet, or `undefined` if a field runs past its end. */
export const decode = <A>(packet: Buffer, read: (reader: Reader) => A): A | undefined => {
  try {
    return read(new Reader(packet))
  } catch (error) {
    if (error instanceof Overrun) return undefined
    throw error
  }
}

export const integer = (value: number, width: number): Buffer => {
  const bytes = Buffer.allocUnsafe(width)
  bytes.writeUIntLE(value, 0, width)
  return bytes
}

export const terminated = (field: Buffer | string): Buffer => Buffer.concat([Buffer.from(field), integer(0, 1)])

/** For fields of up to 65,535 bytes. */
export const sized = (field: Buffer): Buffer =>
  Buffer.concat([field.length < 0xfb ? integer(field.length, 1) : integer((field.length << 8) | 0xfc, 3), field])
