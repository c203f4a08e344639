import * as http from "node:http"
import * as http2 from "node:http2"
import * as https from "node:https"
import { isIP } from "node:net"
import type { Readable } from "node:stream"
import * as tls from "node:tls"
import type { Endpoint } from "./Connection.js"
import { equals } from "./Json.js"

export interface Request {
  readonly method: string
  readonly path: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string | undefined
}

/** Gets one response. After `onEnd` or `onError`, or once the exchange is cancelled, nothing more is called. */
interface Receiver {
  readonly onResponse: (status: number, headers: http.IncomingHttpHeaders) => void
  /** Text is decoded across chunks, so no character is ever split. */
  readonly onText: (text: string) => void
  readonly onEnd: () => void
  readonly onError: (error: unknown) => void
}

const connectMillis = 10_000
const pingMillis = 30_000
const pongMillis = 15_000
// Node's default of 64 KiB would make a large list wait for a round trip after every few objects.
const windowBytes = 4 << 20

/** One HTTP/2 connection, which is dropped when it stops answering pings. */
class Session {
  streams = 0
  retired = false
  readonly client: http2.ClientHttp2Session

  constructor(server: URL, socket: tls.TLSSocket, onClose: () => void) {
    const settings = { initialWindowSize: windowBytes }
    const client = http2.connect(server.origin, { createConnection: () => socket, settings, maxSessionMemory: 256 })
    let pong: NodeJS.Timeout | undefined
    const ping = setInterval(() => {
      if (client.destroyed) return
      pong = setTimeout(() => this.destroy(new Error("the connection stopped answering")), pongMillis).unref()
      client.ping(() => clearTimeout(pong))
    }, pingMillis).unref()
    client.once("connect", () => client.destroyed || client.setLocalWindowSize(4 * windowBytes))
    client.on("goaway", () => this.retire())
    // Each open stream reports the failure to its own caller.
    client.on("error", () => {})
    client.once("close", () => {
      clearInterval(ping)
      clearTimeout(pong)
      socket.destroy()
      onClose()
    })
    this.client = client
  }

  get hasRoom(): boolean {
    if (this.retired || this.client.closed || this.client.destroyed) return false
    return this.streams < (this.client.remoteSettings?.maxConcurrentStreams ?? 100)
  }

  /** Takes no new request, and closes when those under way are done. */
  retire(): void {
    this.retired = true
    if (this.streams === 0) this.destroy()
  }

  release(): void {
    if (--this.streams === 0 && this.retired) this.destroy()
  }

  destroy(error?: Error): void {
    this.client.destroy(error)
  }
}

/** Kept connections to one API server: HTTP/2 where it is offered, HTTP/1.1 with keep-alive elsewhere. */
export class Transport {
  private readonly sessions = new Set<Session>()
  private readonly agents = new Set<http.Agent>()
  private readonly sockets = new Set<tls.TLSSocket>()
  private endpoint: Endpoint | undefined
  private agent: http.Agent | undefined
  private connecting: Promise<void> | undefined
  private closed = false

  get host(): string | undefined {
    return this.endpoint?.server.host
  }

  /** Starts an exchange, and returns the function that cancels it. */
  send(endpoint: Endpoint, request: Request, receiver: Receiver): () => void {
    const exchange = new Exchange(receiver)
    const start = (): void => {
      if (exchange.done) return
      try {
        if (!this.tryStart(endpoint, request, exchange)) this.connect(endpoint).then(start, exchange.fail)
      } catch (error) {
        exchange.fail(error)
      }
    }
    start()
    return exchange.cancel
  }

  /** Makes later requests use new connections. Those under way carry on. */
  renew(): void {
    for (const session of this.sessions) session.retire()
    this.dropIdle()
  }

  /** Closes the HTTP/1.1 connections that are not in use, which nothing would find dead. */
  dropIdle(): void {
    for (const sockets of Object.values(this.agent?.freeSockets ?? {})) {
      for (const socket of [...(sockets ?? [])]) socket.destroy()
    }
  }

  close(): void {
    this.closed = true
    for (const open of [...this.sessions, ...this.agents, ...this.sockets]) open.destroy()
  }

  private tryStart(endpoint: Endpoint, request: Request, exchange: Exchange): boolean {
    if (this.closed) throw new Error("the client is closed")
    this.adopt(endpoint)
    const path = endpoint.server.pathname.replace(/\/$/, "") + request.path
    const headers = Object.assign({}, endpoint.headers, request.headers)
    const full = { method: request.method, path, headers, body: request.body }
    const agent = endpoint.proxy ?? this.agent
    if (agent) return exchange.overHttp1(endpoint, agent, full)
    for (const session of this.sessions) if (session.hasRoom) return exchange.overHttp2(session, full)
    return false
  }

  /** A client certificate belongs to its connection, so a new one needs new connections. */
  private adopt(endpoint: Endpoint): void {
    const previous = this.endpoint
    if (previous === endpoint) return
    this.endpoint = endpoint
    if (previous?.server.href === endpoint.server.href && equals(previous.tls, endpoint.tls)) return
    this.renew()
    this.agent = undefined
    if (endpoint.server.protocol === "http:") this.useAgent(new http.Agent({ keepAlive: true }))
  }

  private useAgent(agent: http.Agent): void {
    this.agent = agent
    this.agents.add(agent)
  }

  private connect(endpoint: Endpoint): Promise<void> {
    this.connecting ??= this.handshake(endpoint)
      .then((socket) => {
        if (socket.alpnProtocol === "h2") {
          const session = new Session(endpoint.server, socket, () => this.sessions.delete(session))
          this.sessions.add(session)
          if (!equals(this.endpoint?.tls, endpoint.tls)) session.retire()
        } else {
          socket.destroy()
          this.useAgent(new https.Agent({ keepAlive: true }))
        }
      })
      .finally(() => {
        this.connecting = undefined
      })
    return this.connecting
  }

  private handshake({ server, tls: options }: Endpoint): Promise<tls.TLSSocket> {
    return new Promise((resolve, reject) => {
      const host = server.hostname.replace(/^\[|\]$/g, "")
      const servername = options.servername ?? (isIP(host) ? undefined : host)
      const port = Number(server.port || 443)
      const socket = tls.connect({ ...options, host, port, servername, ALPNProtocols: ["h2", "http/1.1"] })
      const timer = setTimeout(() => socket.destroy(new Error("connecting timed out")), connectMillis)
      this.sockets.add(socket)
      socket.setNoDelay(true).on("error", reject)
      socket.once("close", () => {
        clearTimeout(timer)
        this.sockets.delete(socket)
        reject(new Error("the connection was closed"))
      })
      socket.once("secureConnect", () => {
        clearTimeout(timer)
        resolve(socket)
      })
    })
  }
}

/** One request and its response, which ends exactly once. */
class Exchange {
  done = false
  private abort: (() => void) | undefined

  constructor(private readonly receiver: Receiver) {}

  readonly cancel = (): void => {
    if (this.done) return
    this.done = true
    this.abort?.()
  }

  readonly fail = (error: unknown): void => {
    if (this.done) return
    this.cancel()
    this.receiver.onError(error)
  }

  overHttp2(session: Session, { method, path, headers, body }: Request): true {
    const stream = session.client.request(
      { ":method": method, ":path": path, ...headers },
      { endStream: body === undefined },
    )
    session.streams++
    this.abort = () => stream.close(http2.constants.NGHTTP2_CANCEL)
    stream.on("response", (response) => {
      // Node also ends a stream whose connection was cut, which must not pass for a whole response.
      this.read(stream, Number(response[":status"]), response, () => !stream.rstCode && !session.client.destroyed)
    })
    stream.on("error", this.fail).on("close", () => {
      if (!this.done) this.fail(new Error("the connection was closed"))
      session.release()
    })
    if (body !== undefined) stream.end(body)
    return true
  }

  overHttp1({ server, tls: options }: Endpoint, agent: http.Agent, { body, ...request }: Request): true {
    const client = server.protocol === "http:" ? http : https
    const outgoing = client.request(server, { ...options, ...request, agent }, (response) => {
      response.on("error", this.fail)
      this.read(response, response.statusCode ?? 0, response.headers, () => response.complete)
    })
    // Node sends a DELETE's body without any framing unless it is told the length.
    if (body !== undefined) outgoing.setHeader("content-length", Buffer.byteLength(body))
    this.abort = () => outgoing.destroy()
    outgoing.on("error", this.fail).end(body)
    return true
  }

  private read(body: Readable, status: number, headers: http.IncomingHttpHeaders, whole: () => boolean): void {
    if (!this.done) this.receiver.onResponse(status, headers)
    body.setEncoding("utf8")
    body.on("data", (text: string) => this.done || this.receiver.onText(text))
    body.on("end", () => {
      if (!whole()) this.fail(new Error("the connection was closed"))
      if (this.done) return
      this.done = true
      this.receiver.onEnd()
    })
  }
}
