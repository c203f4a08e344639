import type { Socket } from "node:net"
import { Effect } from "effect"
import { type Broken, Inbox } from "../net/Inbox.js"
import { badHandshake, type Refusal } from "../Refusal.js"
import { error, frame, parseFrame } from "./Packets.js"

/** One leg of a login. Each leg numbers its own packets. */
export class Channel {
  private inbox: Inbox
  private sequence = 0

  constructor(socket: Socket) {
    this.inbox = new Inbox(socket)
  }

  get socket(): Socket {
    return this.inbox.socket
  }

  read(): Effect.Effect<Buffer, Broken | Refusal> {
    return Effect.flatMap(this.inbox.read(parseFrame), (next) => {
      const expected = this.sequence++
      return next?.sequence === expected ? Effect.succeed(next.payload) : badHandshake()
    })
  }

  write(payload: Buffer): void {
    this.socket.write(frame(this.sequence++, payload))
  }

  refuse(refusal: Refusal): void {
    this.write(error(refusal, this.sequence > 0))
  }

  /** Goes on over the TLS socket that `secure` makes of the present one. */
  upgrade<S extends Socket>(secure: (socket: Socket) => S): S {
    const socket = secure(this.inbox.release())
    this.inbox = new Inbox(socket)
    return socket
  }

  release(): Socket {
    return this.inbox.release()
  }
}
