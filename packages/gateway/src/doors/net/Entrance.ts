import { createServer, type Socket } from "node:net"
import type { Address } from "@infra/core/internal/light"
import { Duration, Effect, FiberSet, type Scope } from "effect"
import { type Door, Monitor } from "../Monitor.js"
import { StartError } from "../StartError.js"
import { Inbox } from "./Inbox.js"
import { listen } from "./Listen.js"
import * as Peer from "./Peer.js"
import * as ProxyHeader from "./ProxyHeader.js"
import { ignore, keepAliveMillis } from "./Sockets.js"

export interface Options {
  readonly address: Address
  /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. */
  readonly certDir: string
  /** CIDRs. A PROXY header is required from these, and taken from nobody else. Default: none. */
  readonly proxyProtocolFrom?: ReadonlyArray<string> | undefined
  /** How long a client may take over each stage before it is served. Default: 10 seconds. */
  readonly handshakeTimeout?: Duration.DurationInput | undefined
  /** How long connections may go on once the scope closes. Default: 60 seconds. */
  readonly drainTimeout?: Duration.DurationInput | undefined
}

export interface Arrival {
  readonly socket: Socket
  readonly peer: Peer.Peer
}

interface Handler {
  readonly door: Door
  /** The socket outlives it, unless it is interrupted or dies. */
  readonly serve: (arrival: Arrival) => Effect.Effect<void>
  /** Whether a drain may end now. Default: when no connection is left. */
  readonly isIdle?: () => boolean
  /** Whether a drain goes on accepting, and so ends only when the door is idle. Default: false. */
  readonly acceptsInDrain?: boolean
}

const maxAwaitingHeader = 4096

export const patienceOf = (options: Options): Duration.Duration =>
  Duration.decode(options.handshakeTimeout ?? "10 seconds")

/** The networks that must send a PROXY header. */
export const balancersOf = (options: Options): Effect.Effect<ReadonlyArray<Peer.Network>, StartError> =>
  Effect.forEach(options.proxyProtocolFrom ?? [], (cidr) =>
    Effect.orElseFail(
      Effect.fromNullable(Peer.networkOf(cidr)),
      () => new StartError({ message: `${JSON.stringify(cidr)} is not a CIDR` }),
    ),
  )

/** Accepts connections until the scope closes, and then drains them. Gives the port. */
export const open = (
  options: Options,
  { door, serve, isIdle, acceptsInDrain }: Handler,
): Effect.Effect<number, StartError, Monitor | Scope.Scope> =>
  Effect.gen(function* () {
    const { accepting } = yield* Monitor
    accepting.set(door, false)
    const balancers = yield* balancersOf(options)
    const fork = yield* FiberSet.makeRuntime()
    const sockets = new Set<Socket>()
    let awaitingHeader = 0

    const peerOf = (socket: Socket) =>
      Effect.gen(function* () {
        const direct = Peer.of(socket)
        if (!direct || !Peer.isIn(balancers, direct.address)) return direct
        if (awaitingHeader >= maxAwaitingHeader) return undefined
        awaitingHeader++
        const inbox = new Inbox(socket)
        const header = yield* inbox.read(ProxyHeader.parse).pipe(
          Effect.timeout(patienceOf(options)),
          Effect.orElseSucceed(() => undefined),
        )
        awaitingHeader--
        inbox.release()
        return header === "local" ? direct : header
      })

    function forget(this: Socket): void {
      sockets.delete(this)
    }
    const server = createServer(
      { noDelay: true, keepAlive: true, keepAliveInitialDelay: keepAliveMillis },
      (socket) => {
        sockets.add(socket.on("error", ignore).on("close", forget))
        const drop = Effect.sync(() => void socket.destroy())
        peerOf(socket).pipe(
          Effect.flatMap((peer) => (peer && !socket.destroyed ? serve({ socket, peer }) : drop)),
          Effect.onError(() => drop),
          Effect.tapDefect((cause) => Effect.logError("Could not serve a connection", cause)),
          Effect.interruptible,
          fork,
        )
      },
    )

    const until = (holds: () => boolean) =>
      Effect.repeat(
        Effect.suspend(() => (holds() ? Effect.void : Effect.sleep("20 millis"))),
        { until: holds },
      )
    const drain = Effect.gen(function* () {
      accepting.set(door, false)
      if (!acceptsInDrain) server.close()
      yield* Effect.logInfo(`Draining ${sockets.size} connections of the ${door} door`)
      const finished = until(() => (sockets.size === 0 && !acceptsInDrain) || isIdle?.() === true)
      // A finalizer cannot be interrupted, and neither could its timeout, so the wait has a fiber of its own.
      const timeout = options.drainTimeout ?? "60 seconds"
      yield* yield* Effect.forkDaemon(Effect.interruptible(Effect.timeoutOption(finished, timeout)))
      if (acceptsInDrain) server.close()
      for (const socket of sockets) socket.destroy()
      yield* until(() => sockets.size === 0)
    })

    const port = yield* Effect.acquireRelease(listen(server, options.address), () => drain)
    accepting.set(door, true)
    yield* Effect.logInfo(`Serving the ${door} door on port ${port}`)
    return port
  })
