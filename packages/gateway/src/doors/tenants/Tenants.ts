import { X509Certificate } from "node:crypto"
import * as net from "node:net"
import { createSecureContext, type SecureContext } from "node:tls"
import { Context, Data, Effect, Exit, Layer, Option, Schedule, type Scope } from "effect"
import type { Monitor } from "../Monitor.js"
import * as Mounted from "../Mounted.js"
import { Broken } from "../net/Inbox.js"
import { originOf, type Peer } from "../net/Peer.js"
import * as ProxyHeader from "../net/ProxyHeader.js"
import { ignore, keepAliveMillis } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import type { Backend, Route, Routes } from "../Routes.js"
import type { StartError } from "../StartError.js"
import * as Departures from "./Departures.js"
import { defaults, type Limits } from "./Limits.js"
import { Link, Occupancy } from "./Link.js"
import * as RouteCache from "./RouteCache.js"
import { Tally } from "./Tally.js"
import * as Wakes from "./Wakes.js"

export interface Options {
  /** The authority of the backends' certificates. It is read again every ten seconds. */
  readonly backendCaFile: string
  /** The name that each backend's certificate must have. */
  readonly backendServerName: string
  /** Whether a connection to a backend begins with a PROXY v2 header. Default: true. */
  readonly backendProxyProtocol?: boolean | undefined
  /** With false, the MySQL door neither encrypts towards backends nor checks who they are. Default: true. */
  readonly backendTls?: boolean | undefined
  readonly limits?: Partial<Limits> | undefined
}

/** What a backend's certificate is checked against. */
export interface Trust {
  readonly isRequired: boolean
  readonly serverName: string
  readonly ca: string
  readonly context: SecureContext
}

/** A door must answer this as it would a wrong password. */
class UnknownPrefix extends Data.TaggedError("UnknownPrefix") {}

/** A door's first steps on a new connection. If they end as `Broken`, another backend is tried. */
export type Open<A> = (link: Link, trust: Trust) => Effect.Effect<A, Broken | Refusal.Refusal>

export interface Service {
  /** Counts a login as under way until the scope closes. */
  readonly admit: (peer: Peer) => Effect.Effect<void, Refusal.Refusal, Scope.Scope>
  /** Finds or wakes the user's tenant, and opens its least busy backend. The link outlives a scope that succeeds. */
  readonly connect: <A>(
    user: string,
    peer: Peer,
    open: Open<A>,
  ) => Effect.Effect<A, Refusal.Refusal | UnknownPrefix, Scope.Scope>
  readonly departures: Departures.Departures
  readonly limits: Limits
  /** The backends that could take over from a link: those of the same tenant and data that stay. It wakes nothing. */
  readonly successors: (link: Link) => Effect.Effect<Route | undefined>
  /** Opens the route's least busy backend that works, if any. The link outlives a scope that succeeds. */
  readonly tryEach: <A>(
    prefix: string,
    route: Route,
    peer: Peer,
    open: Open<A>,
  ) => Effect.Effect<Option.Option<A>, Refusal.Refusal, Scope.Scope>
}

/** Servers take the first as it comes. To Node's own first, X25519, MySQL's asks for a second hello with the slow P-384. */
const ecdhCurve = "P-256:X25519:P-384:P-521"

/** TiDB answers its activation a moment before it opens its port. */
const whileOpening = <A>(): Schedule.Schedule<Option.Option<A>, Option.Option<A>> =>
  Schedule.identity<Option.Option<A>>().pipe(
    Schedule.whileInput(Option.isNone),
    Schedule.zipLeft(Schedule.upTo(Schedule.exponential("20 millis"), "1 second")),
  )

const make = (options: Options) =>
  Effect.gen(function* () {
    const limits = { ...defaults, ...options.limits }
    const cache = yield* RouteCache.make(limits)
    const wake = yield* Wakes.make(limits, cache)
    const trust = yield* Mounted.follow([options.backendCaFile], (ca): Trust => {
      // A context would take any text, and then trust nobody.
      new X509Certificate(ca)
      return {
        isRequired: options.backendTls !== false,
        serverName: options.backendServerName,
        ca,
        context: createSecureContext({ ca, ecdhCurve }),
      }
    })
    const [occupancy, logins] = [new Occupancy(), new Tally()]
    const departures = yield* Departures.make(limits, cache, occupancy)

    const admit: Service["admit"] = (peer) => {
      const origin = originOf(peer)
      const enter = Effect.suspend(() =>
        logins.total >= limits.logins || logins.of(origin) >= limits.loginsPerAddress
          ? Refusal.tooManyLogins()
          : Effect.succeed(logins.add(origin, 1)),
      )
      return Effect.acquireRelease(enter, () => Effect.sync(() => logins.add(origin, -1)))
    }

    const dial = (prefix: string, route: Route, backend: Backend, peer: Peer) => {
      const { host, port } = backend
      const socket = net.connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: keepAliveMillis })
      if (options.backendProxyProtocol !== false) socket.write(ProxyHeader.encode(peer))
      return new Link(occupancy, prefix, route, backend, socket.on("error", ignore))
    }

    const tryEach: Service["tryEach"] = (prefix, route, peer, open) =>
      Effect.gen(function* () {
        const left = [...route.backends]
        for (;;) {
          const backend = left.sort((a, b) => occupancy.loads.of(a.pod) - occupancy.loads.of(b.pod)).shift()
          if (!backend) return Option.none()
          const link = yield* Effect.acquireRelease(
            Effect.sync(() => dial(prefix, route, backend, peer)),
            ({ socket }, exit) => Effect.sync(() => Exit.isFailure(exit) && socket.destroy()),
          )
          const opened = yield* open(link, trust()).pipe(
            Effect.timeoutFail({
              duration: limits.backendTimeout,
              onTimeout: () => new Broken({ message: "timed out" }),
            }),
            Effect.onError(() => Effect.sync(() => link.socket.destroy())),
            Effect.asSome,
            Effect.catchTag("Broken", ({ message }) =>
              Effect.as(
                Effect.logWarning(`Cannot use ${link.backend.pod} of ${route.tenant}: ${message}`),
                Option.none(),
              ),
            ),
          )
          if (Option.isSome(opened)) return opened
        }
      })

    const connect: Service["connect"] = <A>(user: string, peer: Peer, open: Open<A>) =>
      Effect.gen(function* () {
        const prefix = user.slice(0, Math.max(user.indexOf("."), 0))
        if (prefix === "") return yield* Refusal.noPrefix()
        let route = /^[A-Za-z0-9]{15}$/.test(prefix) ? yield* cache.get(prefix, originOf(peer)) : undefined
        let hasJustWoken = false
        while (route) {
          if (route.suspended) return yield* Refusal.suspended()
          if (route.quotaSpent) return yield* Refusal.quotaSpent(prefix)
          if (occupancy.isFull(prefix, route)) return yield* Refusal.tooManyConnections()
          const attempt = tryEach(prefix, route, peer, open)
          const opened = yield* hasJustWoken ? Effect.repeat(attempt, whileOpening<A>()) : attempt
          if (Option.isSome(opened)) return opened.value
          // The limits on wakes pace this loop. A pod may come back while the manager is down, so it is tried again.
          const unreachable: ReadonlyArray<string> = route.backends.map(({ pod }) => pod)
          route = yield* Effect.orElse(wake(prefix, unreachable), () => cache.get(prefix, originOf(peer)))
          hasJustWoken = route?.backends.some(({ pod }) => !unreachable.includes(pod)) ?? false
        }
        return yield* new UnknownPrefix()
      }).pipe(Effect.timeoutFail({ duration: limits.hold, onTimeout: Refusal.unavailable }))

    // An old route will not do: its addresses may be another tenant's by now, whose pod would take the session's token.
    const successors: Service["successors"] = ({ prefix, route: { tenant, keyspace }, backend }) =>
      Effect.map(cache.fresh(prefix), (route) => {
        if (route?.tenant !== tenant || route.keyspace !== keyspace || route.suspended) return undefined
        const backends = route.backends.filter(({ pod }) => pod !== backend.pod && !departures.has(pod))
        return backends.length > 0 ? { ...route, backends } : undefined
      })

    return { admit, connect, departures, limits, successors, tryEach }
  })

/** The way to the tenants' backends. The doors of one process share its routes, wakes and limits. */
export class Tenants extends Context.Tag("@infra/gateway/Tenants")<Tenants, Service>() {
  static readonly layer = (options: Options): Layer.Layer<Tenants, StartError, Routes | Monitor> =>
    Layer.scoped(Tenants, make(options))
}
