/** What the owner checks before it creates, updates or resumes a changefeed, in upstream's order. */

import { randomUUID } from "node:crypto"
import { Json, Kube, type KubeError } from "@infra/core/kube"
import { Clock, Effect, Schema } from "effect"
import * as BrTasks from "../br/Tasks.js"
import * as Tso from "../br/Tso.js"
import { isReady, Pod } from "../kubernetes/Workloads.js"
import { isImporting } from "../lightning/Registration.js"
import * as Clients from "../shoot/Clients.js"
import { backendOf } from "../shoot/Kubelet.js"
import { loopback } from "../system/Sockets.js"
import { storeUser } from "../tidb/Mysqld.js"
import { labelsFor, sqlPort } from "../tidb/TidbCluster.js"
import type { Capture } from "./Capture.js"
import { Config, type Feed } from "./Feeds.js"
import { isName } from "./Options.js"
import { isActive, safePointOf } from "./Progress.js"
import { because, type Refusal, refuse } from "./Refusal.js"
import * as Replica from "./Replica.js"
import * as Sinks from "./Sinks.js"
import { parse, Uint64 } from "./Uint64.js"

const { String: Text, Struct } = Schema

const or = <A, I>(schema: Schema.Schema<A, I>, zero: A) =>
  Schema.optionalWith(schema, { default: () => zero, nullable: true })

const Body = Struct({
  changefeed_id: or(Text, ""),
  sink_uri: or(Text, ""),
  start_ts: or(Uint64, 0n),
  target_ts: or(Uint64, 0n),
  overwrite_checkpoint_ts: or(Uint64, 0n),
  replica_config: Schema.optionalWith(Config, { nullable: true }),
})

const bodyOf = (text: string) =>
  Effect.flatMap(
    Effect.try(() => parse(text)),
    Schema.decodeUnknown(Body),
  ).pipe(
    Effect.orElseFail(() =>
      refuse("ErrAPIInvalidParam", `invalid api parameter: ${text ? "json: cannot unmarshal the body" : "EOF"}`),
    ),
  )

/** `all` holds the changefeeds of every group of captures on the cluster. */
interface Request {
  readonly owner: Capture
  readonly all: ReadonlyArray<Feed>
  readonly body: string
}

type Change = Effect.Effect<Feed, Refusal | KubeError, Sinks.Needs>

/** Tables with no primary key, and no unique key whose columns are all NOT NULL: MySQL calls either one `PRI`. */
const keyless = `SELECT table_schema AS db, table_name AS name FROM information_schema.tables JOIN information_schema.columns
  USING (table_schema, table_name) WHERE table_type = 'BASE TABLE'
  AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') GROUP BY 1, 2 HAVING SUM(column_key = 'PRI') = 0`

const checkTables = Effect.fnUntraced(function* ({ upstream: { address } }: Capture, { filter }: Replica.Settings) {
  const labels = labelsFor(address.instance, "tidb")
  const pod = (yield* (yield* Kube).list(Pod, { namespace: address.namespace, labels })).find(isReady)
  const tables = yield* Clients.sql(
    { host: loopback, address: loopback, port: (pod && backendOf(pod, sqlPort)) ?? 0 },
    { user: storeUser },
  ).pipe(
    Effect.flatMap((sql) => sql.rows(Struct({ db: Text, name: Text }), keyless)),
    Effect.scoped,
    Effect.mapError(because("ErrMetaListDatabases", "meta store list databases")),
    Effect.when(() => pod !== undefined),
  )
  const names = (tables._tag === "Some" ? tables.value : []).filter(({ db, name }) => filter.hasTable(db, name))
  if (names.length === 0) return
  const listed = names.map(({ db, name }) => `${db}.${name}`).join(" ")
  const remedy = "if you want to ignore these tables, please set ignore_ineligible_table to true"
  return yield* refuse("ErrTableIneligible", `some tables are not eligible to replicate([${listed}]), ${remedy}`)
})

/** Gives the config as it is stored, with the protocol of the URI in it. */
const verify = Effect.fnUntraced(function* (owner: Capture, uri: string, config: Config) {
  const settings = yield* Replica.settingsOf(config)
  if (!settings.takesAnyTable) yield* checkTables(owner, settings)
  return Replica.withProtocol(config, yield* Sinks.check(owner.process, uri, settings.protocol))
})

const checkTime = Effect.fnUntraced(function* ({ owner, all }: Request, name: string, ts: bigint) {
  const now = yield* Tso.now
  if (ts > now) return yield* refuse("ErrAPIInvalidParam", `invalid ${name} ${ts}, larger than current tso ${now}`)
  const safePoint = safePointOf(all, Tso.millisOf(now), owner.options.gcTtlSeconds)
  if (ts > safePoint) return
  const why = `start-ts ${ts} is earlier than or equal to GC safepoint at ${safePoint}`
  return yield* refuse("ErrStartTsBeforeGC", `fail to create or maintain changefeed because ${why}`)
})

export const checkId = (id: string): Effect.Effect<void, Refusal> =>
  isName(id) ? Effect.void : refuse("ErrAPIInvalidParam", `invalid changefeed_id: ${id}`)

export const create = (request: Request): Change =>
  Effect.gen(function* () {
    const { owner, all } = request
    const {
      options: { group },
      upstream: { address, clusterId },
    } = owner
    const { sink_uri: sinkUri, target_ts: targetTs, ...body } = yield* bodyOf(request.body)
    if (!sinkUri) return yield* refuse("ErrSinkURIInvalid", "sink uri invalid 'sink_uri is empty'")
    const id = body.changefeed_id || randomUUID()
    yield* checkId(id)
    if (all.some((feed) => feed.group === group && feed.id === id)) {
      return yield* refuse("ErrChangeFeedAlreadyExists", `changefeed already exists, ${id}`)
    }
    const startTs = body.start_ts || (yield* Tso.now)
    yield* checkTime(request, "start-ts", startTs)
    if (targetTs > 0n && targetTs <= startTs) {
      const why = `target-ts ${targetTs} is earlier than start-ts ${startTs}`
      return yield* refuse("ErrTargetTsBeforeStartTs", `fail to create changefeed because ${why}`)
    }
    const config = yield* verify(owner, sinkUri, Replica.created(body.replica_config ?? {}))
    if ((yield* isImporting(address)) || (yield* BrTasks.of(address)).restoring) {
      return yield* refuse(
        "ErrUpstreamHasRunningImport",
        `upstream has running import tasks, upstream-id: ${clusterId}`,
      )
    }
    const now = yield* Clock.currentTimeMillis
    return {
      group,
      id,
      sinkUri,
      config,
      state: "normal",
      createdAt: now,
      startedAt: now,
      startTs,
      targetTs,
      checkpointTs: startTs,
    }
  })

export const update = ({ owner, body: text }: Request, feed: Feed): Change =>
  Effect.gen(function* () {
    const refused = because("ErrChangefeedUpdateRefused", "changefeed update error")
    if (feed.state !== "stopped" && feed.state !== "failed") {
      return yield* refused("can only update changefeed config when it is stopped or failed")
    }
    const body = yield* bodyOf(text)
    if (body.target_ts > 0n && body.target_ts <= feed.startTs) {
      return yield* refused(`can not update target_ts:${body.target_ts} less than start_ts:${feed.startTs}`)
    }
    const [sinkUri, targetTs] = [body.sink_uri || feed.sinkUri, body.target_ts || feed.targetTs]
    const wanted = body.replica_config ? Replica.replaced(body.replica_config) : feed.config
    const config = yield* (
      body.sink_uri || body.replica_config ? verify(owner, sinkUri, wanted) : Effect.succeed(wanted)
    ).pipe(Effect.catchTag("Refusal", (error) => (error.code === "ErrTableIneligible" ? error : refused(error))))
    if (sinkUri === feed.sinkUri && targetTs === feed.targetTs && Json.equals(config, feed.config)) {
      return yield* refused("changefeed config is the same with the old one, do nothing")
    }
    return { ...feed, sinkUri, targetTs, config }
  })

/** It is no error to pause what has failed, nor to resume what runs. Nothing happens. */
export const pause = (feed: Feed): Feed => (isActive(feed) ? { ...feed, state: "stopped" } : feed)

export const resume = (request: Request, feed: Feed): Change =>
  Effect.gen(function* () {
    const checkpointTs = (yield* bodyOf(request.body)).overwrite_checkpoint_ts || feed.checkpointTs
    yield* checkTime(request, "checkpoint-ts", checkpointTs)
    const startedAt = yield* Clock.currentTimeMillis
    return isActive(feed) ? feed : { ...feed, state: "normal", startedAt, checkpointTs, trouble: undefined }
  })
