import { Installation, Kube, type Metrics } from "@infra/core"
import { Http, Instruments } from "@infra/core/internal"
import { Clock, Effect, Redacted, Schedule, type Scope } from "effect"
import { Keyspace } from "../api/Keyspace.js"
import { NodeScore } from "../api/NodeScore.js"
import { TiDBPool } from "../api/TiDBPool.js"
import { isServed } from "../pools/Home.js"
import { type Alert, alertsOf } from "./Alerts.js"

export interface Receiver {
  /** An Alertmanager's base URL, or a webhook's own. */
  readonly url: URL
  readonly kind: "alertmanager" | "webhook"
  /** Sent as `Bearer`. */
  readonly token?: Redacted.Redacted | undefined
}

/** Alertmanager forgets what it is not told again, and does its own de-duplication. A webhook's reader is a person. */
const repeatMillis = { alertmanager: 60_000, webhook: 4 * 3_600_000 }

interface Notice extends Alert {
  readonly isFiring: boolean
  readonly since: number
  readonly sentAt: number
}

const keyOf = ({ name, pool }: Alert) => `${name}/${pool}`

/** What is new, what is due again, and what has ended. */
const noticesOf = (
  told: ReadonlyMap<string, Notice>,
  firing: ReadonlyArray<Alert>,
  now: number,
  repeat: number,
): ReadonlyArray<Notice> => [
  ...firing.flatMap((alert) => {
    const { since = now, sentAt = Number.NEGATIVE_INFINITY } = told.get(keyOf(alert)) ?? {}
    return now >= sentAt + repeat ? [{ ...alert, isFiring: true, since, sentAt: now }] : []
  }),
  ...[...told]
    .filter(([key]) => !firing.some((alert) => keyOf(alert) === key))
    .map(([, notice]) => ({ ...notice, isFiring: false, sentAt: now })),
]

const send = ({ url, kind, token }: Receiver, installation: string, notices: ReadonlyArray<Notice>) => {
  const alerts = notices.map(({ name, pool, summary, isFiring, since, sentAt }) => ({
    labels: { alertname: `InfraProvider${name}`, severity: "critical", installation, pool },
    annotations: { summary },
    startsAt: new Date(since).toISOString(),
    ...((kind === "alertmanager" || !isFiring) && {
      endsAt: new Date(sentAt + (isFiring ? 5 * 60_000 : 0)).toISOString(),
    }),
    ...(kind === "webhook" && {
      status: isFiring ? "firing" : "resolved",
      fingerprint: `${installation}/${name}/${pool}`,
    }),
  }))
  const headers = token && { authorization: `Bearer ${Redacted.value(token)}` }
  const request =
    kind === "alertmanager" ? { url: Http.below(url, "/api/v2/alerts"), json: alerts } : { url, json: { alerts } }
  return Effect.filterOrFail(
    Http.send({ ...request, method: "POST", headers, timeout: "10 seconds" }),
    ({ status }) => status >= 200 && status < 300,
    ({ status }) => new Error(`it answered ${status}`),
  )
}

const firingNow = Effect.gen(function* () {
  const kube = yield* Kube
  const pools = yield* Effect.filter(yield* kube.list(TiDBPool), ({ metadata }) => isServed(metadata.name))
  const each = yield* Effect.forEach(pools, (pool) => {
    const query = { where: { "spec.pool": pool.metadata.name } }
    return Effect.zipWith(kube.list(NodeScore, query), kube.list(Keyspace, query), (nodes, keyspaces) =>
      alertsOf(pool, nodes, keyspaces),
    )
  })
  return each.flat()
})

/** Tells each receiver until the scope closes. What one did not take is sent to it again at the next look. */
export const start = (
  receivers: ReadonlyArray<Receiver>,
  everyMillis: number,
): Effect.Effect<void, never, Kube | Installation | Metrics | Scope.Scope> =>
  Effect.gen(function* () {
    const { id } = yield* Installation
    const sent = yield* Instruments.counter({
      name: "infra_serverless_notifications_total",
      help: "Requests to Alertmanager or a webhook.",
      labelNames: ["receiver", "result"],
    })
    for (const receiver of receivers) {
      const told = new Map<string, Notice>()
      const look = Effect.gen(function* () {
        const notices = noticesOf(told, yield* firingNow, yield* Clock.currentTimeMillis, repeatMillis[receiver.kind])
        if (notices.length === 0) return
        yield* Effect.tapError(send(receiver, id, notices), () =>
          Effect.sync(() => sent.inc({ receiver: receiver.kind, result: "Failed" })),
        )
        sent.inc({ receiver: receiver.kind, result: "Sent" })
        for (const notice of notices) notice.isFiring ? told.set(keyOf(notice), notice) : told.delete(keyOf(notice))
      }).pipe(Effect.catchAll(({ message }) => Effect.logWarning(`Could not tell the ${receiver.kind}: ${message}`)))
      yield* Effect.forkScoped(Effect.interruptible(Effect.repeat(look, Schedule.spaced(everyMillis))))
    }
  })
