import { Json, Kube, Stalled } from "@infra/core"
import { Conventions, timestamp } from "@infra/core/internal"
import { Clock, Effect, Record as Records } from "effect"
import { isGivenUp, type Keyspace } from "../api/Keyspace.js"
import { Pd } from "../keyspaces/Pd.js"
import { Tidb } from "../pods/Tidb.js"
import { wake } from "../pods/Wake.js"
import { remainsOf, type Task } from "../pools/Home.js"
import { adminPasswordOf } from "../pools/Secrets.js"
import { advanceTo, bind, keyspacesOf } from "./Binding.js"
import { announce, type Credentials, ensureConnection, withdraw } from "./Connection.js"
import { isSuspended } from "./Find.js"
import { type Party, prefixOf, type Scene } from "./Scene.js"
import * as Seed from "./Seed.js"
import { limitsIn, meter } from "./Usage.js"

// What a ServerlessCluster and a Branch have in common.

const lockedOut = new Stalled({
  reason: "PasswordRejected",
  message:
    "The manager cannot log in to its keyspace: its account was renamed, or the Secret keyspaces-admin in the data plane replaced",
  recheck: "5 minutes",
})

/** Sets root's password and the rate, unless they are as they should be. Only the first needs a pod. */
const setUp = (
  { home, run, limits: asked }: Scene,
  { metadata: { name }, status: { id = 0 } }: Keyspace,
  { user, password, version }: Credentials,
) =>
  Effect.gen(function* () {
    const [limits, { applied }] = [limitsIn(home.pool, asked), run.status()]
    const { requestUnitsPerSecond } = limits
    const secret = Json.digest(version).slice(0, 16)
    const mark = `${secret}/${requestUnitsPerSecond}`
    if (!applied?.[name]?.startsWith(secret)) {
      const [pod] = yield* wake(home, name)
      const root = {
        keyspace: name,
        adminPassword: yield* adminPasswordOf(home, name),
        user,
        password,
        requestUnitsPerSecond,
      }
      if (!(yield* (yield* Tidb).setUpRoot(home, pod, root))) return yield* lockedOut
    }
    if (applied?.[name] !== mark)
      yield* (yield* Pd).setRate(
        home.target,
        { name, id },
        { requestUnitsPerSecond, isVip: home.pool.spec.tier === "VIP" },
      )
    yield* run.report({ applied: { ...applied, [name]: mark }, limits })
  })

/** A keyspace that is released is disabled, and keeps its data until the pool's grace is over. */
const release = ({ tenant, run }: Party, keyspace: Keyspace, isLast: boolean) =>
  Effect.gen(function* () {
    const { pool, stage, claim } = keyspace.spec
    if (isGivenUp(stage)) return
    if (claim?.kind === "Branch" && stage !== "Serving") {
      const tidy = Effect.flatMap(remainsOf(pool), (home) => (home ? Seed.tidy(home, keyspace) : Effect.void))
      yield* Conventions.unlessAbandoned(tenant, run, "the files of its copy", tidy)
    }
    yield* advanceTo(keyspace, "Released", {
      release: { at: timestamp(yield* Clock.currentTimeMillis), recoverable: isLast && stage === "Serving" },
    })
  })

const suspended = new Stalled({ reason: "Suspended", message: "The pool's operator has suspended it" })

/** While a reset is under way, or stuck, the old keyspace still gets new passwords and limits. Earlier tries are stopped. */
const keepOld = (scene: Scene, credentials: Credentials, meterMillis: number) =>
  Effect.gen(function* () {
    for (const keyspace of yield* keyspacesOf(yield* Kube, scene)) {
      const { metadata, spec } = keyspace
      const isServed = metadata.name === scene.run.status().keyspace
      if (spec.stage === "Serving" && (yield* isSuspended(keyspace))) return yield* suspended
      if ((spec.claim?.revision ?? 0) >= scene.revision) continue
      if (isServed)
        yield* Effect.zipRight(setUp(scene, keyspace, credentials), meter(scene, metadata.name, meterMillis))
      else if (spec.stage !== "Serving") yield* release(scene, keyspace, false)
    }
  })

/**
 * Gives the tenant a keyspace with a root account, has `fill` make that `Seeded` if it needs rows, and only then opens
 * the route. An earlier keyspace serves until that moment.
 */
export const serve = (
  scene: Scene,
  meterMillis: number,
  fill?: (keyspace: Keyspace) => Task<Keyspace>,
): Task<Keyspace> =>
  Effect.gen(function* () {
    const { owner, home, run } = scene
    yield* run.report({ instanceId: owner.instanceId, userPrefix: prefixOf(owner) })
    const credentials = yield* ensureConnection(scene)
    yield* keepOld(scene, credentials, meterMillis)
    const bound = yield* bind(scene)
    if (yield* isSuspended(bound)) return yield* suspended
    yield* setUp(scene, bound, credentials)
    const filled = fill && bound.spec.stage === "Preparing" ? yield* fill(bound) : bound
    if (filled.spec.stage === "Seeded") yield* Seed.tidy(home, filled)
    const keyspace = filled.spec.stage === "Serving" ? filled : yield* advanceTo(filled, "Serving")

    const { name } = keyspace.metadata
    const { usage, applied = {}, keyspace: served } = run.status()
    if (served !== name)
      yield* run.save({
        keyspace: name,
        applied: Records.filter(applied, (_, key) => key === name),
        usage: usage && { ...usage, counter: 0 },
      })
    for (const other of yield* keyspacesOf(yield* Kube, scene))
      if (other.metadata.name !== name) yield* release(scene, other, false)
    yield* announce(scene)
    yield* meter(scene, name, meterMillis)
    return keyspace
  })

export const retire = (party: Party): Task =>
  Effect.gen(function* () {
    yield* party.run.save({ keyspace: undefined })
    for (const keyspace of yield* keyspacesOf((yield* Kube).live, party)) yield* release(party, keyspace, true)
    yield* withdraw(party)
  })
