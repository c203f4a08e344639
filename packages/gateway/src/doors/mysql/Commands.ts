import { fullFrame } from "./Codes.js"
import { frame, Kind, maxLoginPacket } from "./Packets.js"

export interface Sink {
  forward(bytes: Buffer): void
  /** A command begins. `argument` is its next four bytes, which for most is a statement's id. */
  command(code: number, argument: number): void
  /** Gives the packet to send in its place, or nothing to end the connection. An oversized one comes as `undefined`. */
  changeUser(payload: Buffer | undefined): Buffer | undefined
}

/** Follows the frame headers of a logged-in client, so that no COM_CHANGE_USER reaches the backend as it was sent. */
export class Commands {
  /** How much of the present frame is yet to come. */
  private ahead = 0
  /** The start of a frame that cannot be judged yet. */
  private held: Buffer | undefined
  /** Whether the next frame has sequence 0 only because the count wraps, as within a file of LOAD DATA LOCAL. */
  private wraps = false
  private wasFull = false

  /** Whether no packet is half sent. */
  get isBetweenPackets(): boolean {
    return this.ahead === 0 && !this.held && !this.wasFull
  }

  /** False if the sink ended the connection. */
  push(input: Buffer, sink: Sink): boolean {
    const chunk = this.held ? Buffer.concat([this.held, input]) : input
    let [from, at] = [0, this.ahead]
    while (at + 4 <= chunk.length) {
      const length = chunk.readUIntLE(at, 3)
      const sequence = chunk[at + 3]
      const next = at + 4 + length
      if (sequence === 0 && length > 0 && !this.wraps) {
        if (at + 4 === chunk.length) break
        if (chunk[at + 4] === Kind.changeUser) {
          const fits = length <= maxLoginPacket
          if (fits && next > chunk.length) break
          if (at > from) sink.forward(chunk.subarray(from, at))
          const replacement = sink.changeUser(fits ? chunk.subarray(at + 4, next) : undefined)
          if (!replacement) return false
          sink.forward(frame(0, replacement))
          from = next
        } else {
          const width = Math.min(length - 1, 4)
          if (at + 5 + width > chunk.length) break
          sink.command(chunk.readUInt8(at + 4), width > 0 ? chunk.readUIntLE(at + 5, width) : 0)
        }
      }
      // An empty frame ends a file, unless it only ends a packet that filled the frame before.
      this.wraps = sequence === 0xff && (length > 0 || this.wasFull)
      this.wasFull = length === fullFrame
      at = next
    }
    const end = Math.min(at, chunk.length)
    this.ahead = at - end
    this.held = end < chunk.length ? Buffer.from(chunk.subarray(end)) : undefined
    if (end > from) sink.forward(end - from === chunk.length ? chunk : chunk.subarray(from, end))
    return true
  }
}
