import { Account, Controller, Kube, Owner, Rbac, Secret, Stalled, Waiting } from "@infra/core"
import { Conventions } from "@infra/core/internal"
import { Effect } from "effect"
import { isGivenUp, Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { nodesOf } from "../fleet/Nodes.js"
import { removeAll } from "../pods/Pod.js"
import * as Home from "../pools/Home.js"
import { findTenant } from "../tenants/Find.js"
import * as Archive from "./Archive.js"
import { type Meta, Pd } from "./Pd.js"

/** In PD's config of the keyspace. Stored keyspaces depend on them. */
const keys = { owner: "infra_provider_owner", tenant: "infra_provider_tenant" } as const

/** A control plane that was restored may take a keyspace for free that has had a tenant since. PD knows better. */
const isOurs = (owner: Owner.Owner, { spec: { claim } }: Keyspace, { config }: Meta) =>
  config?.[keys.owner] === owner.id && (config[keys.tenant] ?? claim?.id) === claim?.id

/** It goes on serving if it is deleted while its tenant has it. */
const awaitUnbound = ({ spec: { claim, stage } }: Keyspace) =>
  Effect.gen(function* () {
    if (!claim || isGivenUp(stage) || !(yield* findTenant((yield* Kube).live, claim))) return
    const message = `Still used by ${claim.kind} ${claim.namespace}/${claim.name}; deletion finishes when that is deleted`
    return yield* new Waiting({ reason: "InUse", message, recheck: "30 seconds" })
  })

/** PD's states go only this way, and a tombstone keeps the name for ever. */
const towardsTombstone = {
  ENABLED: "DISABLED",
  DISABLED: "ARCHIVED",
  ARCHIVED: "TOMBSTONE",
  TOMBSTONE: undefined,
} as const

/** No kubelet will confirm the end of a pod on a dead node. */
const awaitNoPods = (home: Home.Home, keyspace: string) =>
  Effect.gen(function* () {
    const pods = yield* removeAll(home, keyspace)
    const dead = pods.length > 0 ? (yield* nodesOf(home, 60_000)).filter(({ state }) => state === "Dead") : []
    if (pods.some(({ spec }) => !dead.some(({ name }) => name === spec.nodeName)))
      return yield* new Waiting({ reason: "Removing", message: "Waiting for its pods to stop", recheck: "1 second" })
  })

const bury = (keyspace: Keyspace) =>
  Effect.gen(function* () {
    const [{ name }, pd, owner] = [keyspace.metadata, yield* Pd, yield* Owner.of(Keyspace, keyspace)]
    const home = yield* Home.remainsOf(keyspace.spec.pool)
    if (!home) return
    yield* awaitNoPods(home, name)
    if (keyspace.spec.stage === "Archiving") yield* Archive.abandon(home, keyspace)
    const found = yield* pd.find(home.target, name)
    if (!found || !isOurs(owner, keyspace, found)) return
    yield* pd.removeGroup(home.target, name)
    for (let state = towardsTombstone[found.state]; state; state = towardsTombstone[state])
      yield* pd.setState(home.target, name, state)
  })

/** A Keyspace is enabled in PD until it is released, and a tombstone there once it is deleted. */
export const controller: Controller.Controller<Home.Services> = Controller.make(Keyspace, {
  ...Home.conventions<Keyspace>(({ spec }) => spec.pool),
  permissions: [
    ...Home.permissions,
    Rbac.read(ServerlessCluster),
    Rbac.read(Branch),
    Rbac.read(Account),
    Rbac.read(Secret),
  ],
  events: "warnings",

  apply: Effect.fn("Keyspace.apply")(function* (keyspace, run) {
    const { metadata, spec, status } = keyspace
    const wanted = spec.stage === "Released" || spec.stage === "Expired" ? "DISABLED" : "ENABLED"
    // Thousands of these must not ask PD whenever their Cluster's status changes.
    if (status.state === wanted && (status.tenant === spec.claim?.id || wanted === "DISABLED")) return
    const [{ target }, pd, owner] = [
      yield* Home.homeOf(keyspace, spec.pool),
      yield* Pd,
      yield* Owner.of(Keyspace, keyspace),
    ]
    const found = yield* pd.find(target, metadata.name)
    const isNew = status.id === undefined && (spec.stage === "Free" || spec.stage === "Preparing")
    if (!found && wanted === "DISABLED") return { state: wanted }
    if (!found && !isNew)
      return yield* new Stalled({
        reason: "DataLost",
        message: "PD no longer has it, and an empty one will not be put in its place",
      })
    const meta = found ?? (yield* pd.create(target, metadata.name, { [keys.owner]: owner.id }))
    if (!isOurs(owner, keyspace, meta))
      return yield* new Stalled({
        reason: "ForeignResource",
        message:
          "PD has a keyspace of this name that is not this one's, or holds another tenant's data, and it is left alone",
      })
    if (meta.state === "ARCHIVED" || meta.state === "TOMBSTONE")
      return yield* new Stalled({ reason: "DataLost", message: `Somebody has made it ${meta.state} in PD` })
    const tenant = spec.claim?.id
    if (tenant && !meta.config?.[keys.tenant]) yield* pd.setConfig(target, metadata.name, { [keys.tenant]: tenant })
    yield* run.report({ instanceId: owner.instanceId, id: meta.id, tenant })
    if (meta.state === wanted) return { state: wanted }
    // If PD's answer is lost and the stage turns back, the old state must not pass for the truth.
    yield* run.save({ state: undefined })
    return { state: (yield* pd.setState(target, metadata.name, wanted)).state }
  }),

  cleanup: Effect.fn("Keyspace.cleanup")(function* (keyspace, run) {
    yield* awaitUnbound(keyspace)
    yield* Conventions.unlessAbandoned(keyspace, run, "its keyspace in PD", bury(keyspace))
  }),
})
