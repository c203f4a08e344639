import { Controller, Kube, Owner, Rbac, Stalled, Waiting } from "@infra/core"
import { Conventions } from "@infra/core/internal"
import { Effect } from "effect"
import { Keyspace } from "../api/Keyspace.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import { removeAll } from "../pods/Pod.js"
import * as Home from "../pools/Home.js"
import { findTenant } from "../tenants/Find.js"
import { type Meta, Pd } from "./Pd.js"

/** In PD's config of the keyspace. Stored keyspaces depend on it. */
const ownerKey = "infra_provider_owner"

const isOurs = (owner: Owner.Owner, { config }: Meta) => config?.[ownerKey] === owner.id

/** It goes on serving if it is deleted while its tenant has it. */
const awaitUnbound = ({ spec: { claim, stage } }: Keyspace) =>
  Effect.gen(function* () {
    if (!claim || stage === "Released" || !(yield* findTenant((yield* Kube).live, claim))) return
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

const bury = (keyspace: Keyspace) =>
  Effect.gen(function* () {
    const [{ name }, pd, owner] = [keyspace.metadata, yield* Pd, yield* Owner.of(Keyspace, keyspace)]
    const home = yield* Home.remainsOf(keyspace.spec.pool)
    if (!home) return
    yield* removeAll(home, name)
    const found = yield* pd.find(home.target, name)
    if (!found || !isOurs(owner, found)) return
    yield* pd.removeGroup(home.target, name)
    for (let state = towardsTombstone[found.state]; state; state = towardsTombstone[state])
      yield* pd.setState(home.target, name, state)
  })

/** A Keyspace is enabled in PD until it is released, and a tombstone there once it is deleted. */
export const controller: Controller.Controller<Home.Services> = Controller.make(Keyspace, {
  ...Home.conventions<Keyspace>(({ spec }) => spec.pool),
  permissions: [...Home.permissions, Rbac.read(ServerlessCluster), Rbac.read(Branch)],
  events: "warnings",

  apply: Effect.fn("Keyspace.apply")(function* (keyspace, run) {
    const { metadata, spec, status } = keyspace
    const wanted = spec.stage === "Released" ? "DISABLED" : "ENABLED"
    // Thousands of these must not ask PD whenever their Cluster's status changes.
    if (status.state === wanted) return
    const [{ target }, pd, owner] = [
      yield* Home.homeOf(keyspace, spec.pool),
      yield* Pd,
      yield* Owner.of(Keyspace, keyspace),
    ]
    const found = yield* pd.find(target, metadata.name)
    const isNew = status.id === undefined && (spec.stage === "Free" || spec.stage === "Preparing")
    if (!found && spec.stage === "Released") return { state: wanted }
    if (!found && !isNew)
      return yield* new Stalled({
        reason: "DataLost",
        message: "PD no longer has it, and an empty one will not be put in its place",
      })
    const meta = found ?? (yield* pd.create(target, metadata.name, { [ownerKey]: owner.id }))
    if (!isOurs(owner, meta))
      return yield* new Stalled({
        reason: "ForeignResource",
        message: "PD has a keyspace of this name that is not this one's, and it is left alone",
      })
    if (meta.state === "ARCHIVED" || meta.state === "TOMBSTONE")
      return yield* new Stalled({ reason: "DataLost", message: `Somebody has made it ${meta.state} in PD` })
    yield* run.report({ instanceId: owner.instanceId, id: meta.id })
    return { state: (meta.state === wanted ? meta : yield* pd.setState(target, metadata.name, wanted)).state }
  }),

  cleanup: Effect.fn("Keyspace.cleanup")(function* (keyspace, run) {
    yield* awaitUnbound(keyspace)
    yield* Conventions.unlessAbandoned(keyspace, run, "its keyspace in PD", bury(keyspace))
  }),
})
