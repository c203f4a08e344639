import { Schema } from "effect"
import type { RawObject } from "../../kube/Api.js"
import { Namespace, Secret } from "../../kube/Builtin.js"
import { diff, type JsonObject } from "../../kube/Json.js"
import type { MemoryServer } from "../MemoryServer.js"
import { Claim, StatefulSet, TidbCluster } from "./Builtins.js"
import * as MemoryDatabase from "./MemoryDatabase.js"
import { Member, MemberStatus, type Pass, syncClaims, syncMember } from "./MemoryMembers.js"

const { String: Text, Struct, optional } = Schema

const order = ["pd", "tiflash", "tikv", "tidb"] as const
const each = <A, I>(schema: Schema.Schema<A, I>) => ({
  pd: optional(schema),
  tiflash: optional(schema),
  tikv: optional(schema),
  tidb: optional(schema),
})

const Status = Struct(
  { ...MemberStatus.fields, passwordInitialized: optional(Schema.Boolean) },
  { key: Text, value: Schema.Unknown },
)

const decode = Schema.decodeUnknownSync(
  Struct({
    spec: Struct({ version: Text, suspendAction: Struct({ suspendStatefulSet: Schema.Boolean }), ...each(Member) }),
    status: optional(Struct(each(Status))),
  }),
)
type Decoded = ReturnType<typeof decode>
type Statuses = { -readonly [C in (typeof order)[number]]?: typeof Status.Type | undefined }

const decodePassword = Schema.decodeUnknownSync(Struct({ data: Struct({ root: Schema.StringFromBase64 }) }))

const ddlPaused = "tidb.pingcap.com/smooth-upgrade-ddl-paused"

const suspend = ({ server, cluster: { metadata } }: Pass, { spec, status }: Decoded): Statuses => {
  const all: Statuses = { ...status }
  for (const component of order.filter((component) => spec[component])) {
    const ref = { namespace: metadata.namespace, name: `${metadata.name}-${component}` }
    if (server.find(StatefulSet, ref)) server.delete(StatefulSet, ref)
    all[component] = { phase: "Suspend", synced: false }
  }
  return all
}

/** A pass stops at a store that is draining: what comes after it keeps its old status, and no disk grows. */
const sync = (pass: Pass, { spec, status }: Decoded): Statuses => {
  const all: Statuses = { ...status }
  const members = order.flatMap((component) => (spec[component] ? [[component, spec[component]] as const] : []))
  for (const [component, member] of members) {
    const synced = syncMember(pass, component, member, status?.[component])
    all[component] = synced
    if (synced.phase === "Scale") return all
  }
  for (const [component, member] of members) syncClaims(pass, component, member, true)
  return all
}

/** DDL is paused for an upgrade, and resumed after it only if the note of that is still there. */
const syncDdl = (
  { server, cluster: { metadata }, version, database, hazard }: Pass,
  { status }: Decoded,
  now: Statuses,
) => {
  const { namespace = "" } = metadata
  const note = (value: string | null) =>
    server.patch(TidbCluster, metadata, { metadata: { annotations: { [ddlPaused]: value } } })
  const isNormal = (all: Statuses) => order.every((component) => (all[component]?.phase ?? "Normal") === "Normal")
  if (status?.pd?.image && !status.pd.image.endsWith(`:${version}`)) {
    if (!isNormal({ ...status, tiflash: undefined }) || database.failedStore)
      hazard("an upgrade began on a cluster that had not converged")
    MemoryDatabase.write(server, namespace, { ddlPaused: true })
    if (!database.forgetful) note("true")
  } else if (metadata.annotations?.[ddlPaused] && isNormal(now)) {
    MemoryDatabase.write(server, namespace, { ddlPaused: undefined })
    note(null)
  }
}

/** One pass of the stand-in for TiDB Operator. Its Ready is as weak as the real one: it ignores all but suspension. */
export const run = (server: MemoryServer, cluster: RawObject, hazard: Pass["hazard"]): void => {
  const { namespace = "", name } = cluster.metadata
  if (server.find(Namespace, { name: namespace })?.metadata.deletionTimestamp) return
  const decoded = decode(cluster)
  const secretOf = (suffix: string) => server.find(Secret, { namespace, name: `${name}-${suffix}` })
  const mounted = ["cluster-client", "tidb-server", ...order.filter((c) => decoded.spec[c]).map((c) => `${c}-cluster`)]
  if (!mounted.every((secret) => secretOf(`${secret}-secret`))) return

  const database = MemoryDatabase.read(server, namespace)
  const pass = { server, cluster, version: decoded.spec.version, database, hazard }
  const isSuspended = decoded.spec.suspendAction.suspendStatefulSet
  const all = (isSuspended ? suspend : sync)(pass, decoded)
  syncDdl(pass, decoded, all)
  // It sets the password once, and takes "access denied" to mean that this was done.
  const init = secretOf("init")
  const passwordInitialized = decoded.status?.tidb?.passwordInitialized ?? (init && true)
  if (init && !database.password) MemoryDatabase.write(server, namespace, { password: decodePassword(init).data.root })
  // PD keeps its id for as long as one of its first claims is left.
  const members = server.list(Claim, { namespace }).filter(({ metadata }) => metadata.name.startsWith("pd-"))
  const [clusterID] = isSuspended ? [] : members.map(({ metadata }) => metadata.creationTimestamp).sort()
  const conditions = [{ type: "Ready", status: isSuspended ? "False" : "True" }]
  const patch = diff(
    { status: cluster.status },
    { status: { ...all, tidb: all.tidb && { ...all.tidb, passwordInitialized }, conditions, clusterID } },
  )
  // The cast holds because the difference of two objects is one.
  if (patch) server.patch(TidbCluster, cluster.metadata, patch as JsonObject)
}
