import type { Socket } from "node:net"
import type { Audit, Subject } from "../Audit.js"
import { part } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import { Commands, type Sink } from "./Commands.js"
import * as Packets from "./Packets.js"

/** What is kept of a login. It holds no buffer, as one would pin the slab that it was cut from. */
export interface Terms {
  readonly prefix: string
  readonly collation: number
  readonly clientCapabilities: number
  readonly backendCapabilities: number
  readonly subject: Subject
  readonly audit: Audit
}

/** How long one side has to take the last bytes of the other. */
const graceMillis = 30_000

/** Pipes a logged-in connection both ways, with back-pressure, until either side closes. */
export class Relay implements Sink {
  private readonly client: Socket
  private readonly backend: Socket
  private readonly terms: Terms
  private readonly commands = new Commands()
  private isOver = false

  constructor(client: Socket, backend: Socket, terms: Terms) {
    this.client = client
    this.backend = backend
    this.terms = terms
  }

  start(): void {
    const { client, backend, terms } = this
    terms.audit.connected(terms.subject)
    client.on("data", (chunk: Buffer) => this.isOver || this.commands.push(chunk, this))
    backend.on("data", (chunk: Buffer) => this.isOver || send(chunk, backend, client))
    client.on("close", () => this.end("ClientClosed")).resume()
    backend.on("close", () => this.end("BackendClosed")).resume()
    if (client.destroyed || backend.destroyed) this.end(client.destroyed ? "ClientClosed" : "BackendClosed")
  }

  forward(bytes: Buffer): void {
    send(bytes, this.client, this.backend)
  }

  /** The auth switch that follows needs no help, as both legs now count their packets alike. */
  changeUser(payload: Buffer | undefined): Buffer | undefined {
    const { prefix, collation, clientCapabilities, backendCapabilities, subject, audit } = this.terms
    const change = payload && Packets.parseChangeUser(payload, clientCapabilities)
    if (!change) return this.refuse(Refusal.badHandshake())
    const user = change.user.toString()
    audit.changingUser(subject, user)
    return user.startsWith(`${prefix}.`)
      ? Packets.changeUser(change, change.collation ?? collation, backendCapabilities)
      : this.refuse(Refusal.accessDenied("ForeignPrefix", user, subject.address, change.hasPassword))
  }

  private refuse(refusal: Refusal.Refusal): undefined {
    this.client.write(Packets.frame(1, Packets.error(refusal)))
    this.end(refusal.reason)
  }

  private end(reason: string): void {
    if (this.isOver) return
    this.isOver = true
    part(this.client, graceMillis)
    part(this.backend, graceMillis)
    this.terms.audit.disconnected(this.terms.subject, reason)
  }
}

const send = (bytes: Buffer, from: Socket, to: Socket): void => {
  if (to.write(bytes) || from.isPaused()) return
  from.pause()
  to.once("drain", () => from.resume())
}
