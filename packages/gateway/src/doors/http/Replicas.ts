import * as http from "node:http"
import { isIP } from "node:net"
import { Duration, Effect, type Scope } from "effect"
import { Monitor } from "../Monitor.js"
import type { Certificates } from "../net/Certificates.js"
import * as Entrance from "../net/Entrance.js"
import { canonical, isIn, originOf, type Peer } from "../net/Peer.js"
import { general, type Refusal } from "../Refusal.js"
import type { StartError } from "../StartError.js"
import { Tally } from "../tenants/Tally.js"
import { busy } from "./Budget.js"
import type { Limits } from "./Limits.js"
import { ReplicaAgent } from "./ReplicaAgent.js"
import type { Reply } from "./Reply.js"
import type { Request } from "./Request.js"
import { noSuchSession } from "./Sessions.js"
import * as Tokens from "./Tokens.js"

/** The other processes of this door. */
interface Replicas {
  /** A token for a session of this process. */
  readonly newToken: () => string
  /** Nothing if the request is for this process. Otherwise the owner's answer, which streams until the scope closes. */
  readonly forward: (
    incoming: http.IncomingMessage,
    request: Request,
    peer: Peer,
  ) => Effect.Effect<Reply, Refusal, Scope.Scope> | undefined
}

const mark = "x-infra-forwarded"
const passedOn = /^(authorization|accept-encoding|x-debug-trace-id|tidb-.*)$/
const passedBack = /^(content-(type|length|encoding)|tidb-session)$/

const pick = (headers: http.IncomingHttpHeaders, names: RegExp) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)))

const lost = () =>
  general("ReplicaLost", 502, "The connection to the cluster was lost. The statement may or may not have run.")

/** Where others can reach this process. A wildcard names no such place. */
export const hostOf = ({ address: { host = "" } }: Entrance.Options): string | undefined =>
  isIP(host) !== 0 && !["0.0.0.0", "::"].includes(canonical(host)) ? host : undefined

export const make = (
  options: Entrance.Options,
  limits: Limits,
  certificates: Certificates,
  ownPort: () => number,
): Effect.Effect<Replicas, StartError, Monitor | Scope.Scope> =>
  Effect.gen(function* () {
    const host = hostOf(options)
    if (!host) return { newToken: () => Tokens.issue(certificates, undefined), forward: () => undefined }
    const { forwards } = yield* Monitor
    const sendsHeader = isIn(yield* Entrance.balancersOf(options), canonical(host))
    const connectMillis = Duration.toMillis(Entrance.patienceOf(options))
    const agent = new ReplicaAgent({ certificates, host, sendsHeader, connectMillis })
    yield* Effect.addFinalizer(() => Effect.sync(() => agent.destroy()))
    const underWay = new Tally()

    const admit = (origin: string) =>
      Effect.acquireRelease(
        Effect.suspend(() =>
          underWay.total >= limits.forwards || underWay.of(origin) >= limits.forwardsPerAddress
            ? busy()
            : Effect.succeed(underWay.add(origin, 1)),
        ),
        () => Effect.sync(() => underWay.add(origin, -1)),
      )

    const ask = (owner: Tokens.Owner, incoming: http.IncomingMessage, query: string) =>
      Effect.gen(function* () {
        const headers = { ...pick(incoming.headers, passedOn), [mark]: "1" }
        const outgoing = yield* Effect.acquireRelease(
          Effect.sync(() => http.request({ ...owner, agent, method: "POST", path: "/v1beta/sql", headers })),
          // The owner then sees a client that has left. After a whole answer this does nothing.
          (outgoing) => Effect.sync(() => outgoing.destroy()),
        )
        return yield* Effect.async<Reply, Refusal>((resume) => {
          let wasSent = false
          outgoing.once("socket", () => {
            wasSent = true
          })
          outgoing.on("error", () => resume(wasSent ? lost() : noSuchSession()))
          outgoing.on("response", (stream) =>
            resume(
              Effect.succeed({ status: stream.statusCode ?? 502, headers: pick(stream.headers, passedBack), stream }),
            ),
          )
          outgoing.end(JSON.stringify({ query }))
        })
      })

    const forward: Replicas["forward"] = (incoming, { session, query }, peer) => {
      const owner = mark in incoming.headers ? undefined : Tokens.ownerOf(certificates, session)
      if (!owner || (owner.host === host && owner.port === ownPort())) return undefined
      return admit(originOf(peer)).pipe(
        Effect.zipRight(ask(owner, incoming, query)),
        Effect.timeoutFail({ duration: limits.forwardTimeout, onTimeout: lost }),
        Effect.tapBoth({
          onSuccess: () => Effect.sync(() => forwards.inc({ outcome: "Answered" })),
          onFailure: ({ reason }) => Effect.sync(() => forwards.inc({ outcome: reason })),
        }),
      )
    }

    return { newToken: () => Tokens.issue(certificates, { host, port: ownPort() }), forward }
  })
