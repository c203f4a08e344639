import type { Socket } from "node:net"
import type { Audit, Subject } from "../Audit.js"
import type { Peer } from "../net/Peer.js"
import { part } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import type { Link } from "../tenants/Link.js"
import { Command } from "./Codes.js"
import { Commands, type Sink } from "./Commands.js"
import type { Conversation } from "./Conversation.js"
import * as Packets from "./Packets.js"

/** What is kept of a login. Bytes are kept as Latin-1, as a buffer would pin the slab that it was cut from. */
interface Terms {
  readonly peer: Peer
  readonly clientCapabilities: number
  readonly maxPacket: number
  readonly isTidb: boolean
  collation: number
  user: string
  attributes: string
  readonly subject: Subject
  readonly audit: Audit
}

export interface Watcher {
  /** The relay could be moved right now. */
  readonly atBoundary: (relay: Relay) => void
  readonly ended: (relay: Relay) => void
}

/** How long one side has to take the last bytes of the other. */
const graceMillis = 30_000
const maxTimerMillis = 2 ** 31 - 1

/** Pipes a logged-in connection both ways, with back-pressure, until either side closes. Its backend can be replaced. */
export class Relay implements Sink {
  readonly terms: Terms
  readonly conversation: Conversation
  link: Link
  backend: Socket
  private readonly client: Socket
  private readonly watcher: Watcher
  private readonly commands = new Commands()
  private isOver = false
  /** When the client last sent or was sent something. */
  private activeAt = performance.now()
  private idleTimer: NodeJS.Timeout | undefined

  constructor(client: Socket, backend: Socket, link: Link, conversation: Conversation, terms: Terms, watcher: Watcher) {
    this.client = client
    this.backend = backend
    this.link = link
    this.conversation = conversation
    this.terms = terms
    this.watcher = watcher
  }

  start(): void {
    const { client, backend, terms } = this
    terms.audit.connected(terms.subject)
    client.on("data", (chunk: Buffer) => this.fromClient(chunk)).on("close", () => this.end("ClientClosed"))
    backend.on("close", this.onBackendClose)
    this.resume()
    if (client.destroyed || backend.destroyed) this.end(client.destroyed ? "ClientClosed" : "BackendClosed")
  }

  /** Whether nothing is under way, and no transaction is open. */
  get isAtBoundary(): boolean {
    const isFlowing = !this.isOver && !this.client.isPaused() && !this.backend.isPaused()
    return isFlowing && this.conversation.isAtBoundary && this.commands.isBetweenPackets
  }

  /** Lets the client's next command wait, and lends out the backend, until `resume`. Only at a boundary. */
  hold(): void {
    this.client.pause()
    this.backend.pause().off("data", this.fromBackend)
  }

  resume(): void {
    this.backend.on("data", this.fromBackend).resume()
    this.client.resume()
  }

  /** Goes on with another backend, which has the session already. Only while held. False if it is too late. */
  adopt(link: Link, backend: Socket): boolean {
    if (this.isOver || backend.destroyed || link.socket.destroyed) return false
    const [earlier, { audit, subject }] = [this.link, this.terms]
    this.backend.off("close", this.onBackendClose).write(Packets.frame(0, Buffer.of(Command.quit)))
    part(this.backend.resume(), graceMillis)
    link.succeed(earlier)
    this.link = link
    this.backend = backend.on("close", this.onBackendClose)
    subject.pod = link.backend.pod
    audit.moved(subject, earlier.backend.pod)
    return true
  }

  /** The gateway's own statements restart the backend's idle timer. This stands in for it until the client is back. */
  endWhenIdleFor(millis: number): void {
    clearTimeout(this.idleTimer)
    if (this.isOver) return
    const left = this.activeAt + millis - performance.now()
    const expire = () => (left > maxTimerMillis ? this.endWhenIdleFor(millis) : this.end("IdleTimeout"))
    this.idleTimer = setTimeout(expire, Math.min(Math.max(left, 1), maxTimerMillis)).unref()
  }

  end(reason: string): void {
    if (this.isOver) return
    this.isOver = true
    clearTimeout(this.idleTimer)
    part(this.client, graceMillis)
    part(this.backend, graceMillis)
    this.watcher.ended(this)
    this.terms.audit.disconnected(this.terms.subject, reason)
  }

  forward(bytes: Buffer): void {
    this.send(bytes, this.client, this.backend)
  }

  command(code: number, argument: number): void {
    this.conversation.command(code, argument)
  }

  /** The auth switch that follows needs no help, as both legs now count their packets alike. */
  changeUser(payload: Buffer | undefined): Buffer | undefined {
    const { terms, conversation } = this
    const change = payload && Packets.parseChangeUser(payload, terms.clientCapabilities)
    if (!change) return this.refuse(Refusal.badHandshake())
    const user = change.user.toString()
    terms.audit.changingUser(terms.subject, user)
    if (!user.startsWith(`${this.link.prefix}.`))
      return this.refuse(Refusal.accessDenied("ForeignPrefix", user, terms.subject.address, change.hasPassword))
    // If the backend refuses, the conversation is in doubt and these are never used.
    conversation.command(Command.changeUser, 0)
    terms.user = change.user.toString("latin1")
    terms.attributes = change.attributes.toString("latin1")
    terms.collation = change.collation ?? terms.collation
    return Packets.changeUser(change, terms.collation, conversation.capabilities)
  }

  private fromClient(chunk: Buffer): void {
    if (this.isOver) return
    clearTimeout(this.idleTimer)
    this.idleTimer = undefined
    this.commands.push(chunk, this)
    this.noteActivity()
  }

  private readonly fromBackend = (chunk: Buffer): void => {
    if (this.isOver) return
    this.send(chunk, this.backend, this.client)
    this.conversation.push(chunk)
    this.noteActivity()
  }

  private readonly onBackendClose = (): void => this.end("BackendClosed")

  private noteActivity(): void {
    if (!this.conversation.isAnswered) return
    this.activeAt = performance.now()
    if (this.isAtBoundary) this.watcher.atBoundary(this)
  }

  private send(bytes: Buffer, from: Socket, to: Socket): void {
    if (to.write(bytes) || from.isPaused()) return
    from.pause()
    to.once("drain", () => {
      from.resume()
      if (this.isAtBoundary) this.watcher.atBoundary(this)
    })
  }

  private refuse(refusal: Refusal.Refusal): undefined {
    this.client.write(Packets.frame(1, Packets.error(refusal)))
    this.end(refusal.reason)
  }
}
