import type { Socket } from "node:net"
import { Data, Effect } from "effect"

/** The other side has gone, or is not worth an answer. */
export class Broken extends Data.TaggedError("Broken")<{ readonly message: string }> {}

/** What a parser makes of the bytes so far. */
export type Parsed<A> = { readonly value: A; readonly size: number } | "incomplete" | "malformed"

/** Above any packet of a login, together with what a client may send ahead of an answer. */
const maxBuffered = 64 << 10

const nothing: Buffer = Buffer.alloc(0)

/** Reads a socket piece by piece until it is handed on. One reader at a time. */
export class Inbox {
  readonly socket: Socket
  private bytes = nothing
  private failure = "closed the connection"
  private wake: (() => void) | undefined

  constructor(socket: Socket) {
    this.socket = socket
    socket.on("data", this.onData).on("close", this.onClose).on("error", this.onError).resume()
  }

  private readonly onData = (chunk: Buffer): void => {
    this.bytes = this.bytes.length === 0 ? chunk : Buffer.concat([this.bytes, chunk])
    this.wake?.()
    if (this.bytes.length > maxBuffered) this.socket.pause()
  }

  private readonly onClose = (): void => this.wake?.()

  private readonly onError = ({ message }: Error): void => {
    this.failure = message
  }

  /** The next thing that `parse` finds, or `undefined` if the bytes are malformed. */
  read<A>(parse: (bytes: Buffer) => Parsed<A>): Effect.Effect<A | undefined, Broken> {
    return Effect.async((resume) => {
      const attempt = () => {
        const parsed = parse(this.bytes)
        if (parsed === "incomplete" && !this.socket.destroyed) return void this.socket.resume()
        this.wake = undefined
        if (parsed === "incomplete") return resume(new Broken({ message: this.failure }))
        if (parsed === "malformed") return resume(Effect.succeed(undefined))
        this.bytes = parsed.size === this.bytes.length ? nothing : this.bytes.subarray(parsed.size)
        resume(Effect.succeed(parsed.value))
      }
      this.wake = attempt
      attempt()
    })
  }

  /** Gives the socket paused, with the unread bytes put back: a TLS hello often comes with the packet before it. */
  release(): Socket {
    this.socket.pause().off("data", this.onData).off("close", this.onClose).off("error", this.onError)
    if (this.bytes.length > 0 && this.socket.readable) this.socket.unshift(this.bytes)
    this.bytes = nothing
    return this.socket
  }
}
