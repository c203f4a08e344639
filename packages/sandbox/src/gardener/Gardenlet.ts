import { messageOf } from "@infra/core/internal"
import { isConflict, Json, Kube } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect } from "effect"
import { Coded } from "../clouds/Cloud.js"
import { type Endpoints, extensions, isKnown } from "../clouds/index.js"
import * as Finalizers from "../kubernetes/Finalizers.js"
import * as Time from "../kubernetes/Time.js"
import { SandboxError } from "../SandboxError.js"
import * as DataPlane from "../shoot/DataPlane.js"
import * as Poll from "../system/Poll.js"
import type { Slots } from "../system/Slots.js"
import * as Bindings from "./Bindings.js"
import * as Health from "./Health.js"
import { CloudProfile, Shoot, technicalIdOf } from "./Kinds.js"
import * as Machines from "./Machines.js"
import * as Status from "./Status.js"
import * as Trouble from "./Trouble.js"

/** What the stand-in keeps for a Shoot. */
export interface Tenant {
  readonly cluster: DataPlane.DataPlane
  /** The InfrastructureConfig that was last built. */
  built?: unknown
}

interface Seed {
  /** By the Shoot's uid. */
  readonly tenants: Slots<Tenant, DataPlane.Needs>
  readonly endpoints: Endpoints
}

const finalizer = "gardener"
const operationAnnotation = "gardener.cloud/operation"
/** Long enough for a watcher to see the conditions at `Progressing`. */
const healthCheckDelay = "300 millis"

const latestOf = (shoot: Shoot) =>
  Effect.map(
    Effect.flatMap(Kube, (kube) => kube.live.get(Shoot, shoot.metadata)),
    (latest) => (latest?.metadata.uid === shoot.metadata.uid ? latest : undefined),
  )

/** Writes to the Shoot as it now is: its owner may have changed it while an operation ran. */
const onLatest = <E>(shoot: Shoot, write: (latest: Shoot) => Effect.Effect<unknown, E, Kube>) =>
  latestOf(shoot).pipe(
    Effect.flatMap((latest) => (latest ? write(latest) : Effect.void)),
    Effect.retry({ while: isConflict, times: 10 }),
  )

const report = (shoot: Shoot, change: Status.Change) =>
  onLatest(shoot, (latest) =>
    Effect.gen(function* () {
      yield* (yield* Kube).patchStatus(Shoot, latest, change(latest, yield* Time.now))
    }),
  )

const siteOf = Effect.fnUntraced(function* (shoot: Shoot, { endpoints }: Seed) {
  const { spec, metadata } = shoot
  const { type } = spec.provider
  if (!isKnown(type)) return yield* new SandboxError({ message: `No extension serves ${type}` })
  const secret = yield* Effect.catchTag(
    Bindings.valuesOf(yield* Bindings.namedBy(spec, metadata.namespace ?? "")),
    "Denied",
    ({ message }) => new Coded({ code: "ERR_INFRA_UNAUTHENTICATED", message }),
  )
  return yield* extensions[type].siteOf({ endpoint: endpoints[type], technicalId: technicalIdOf(shoot), spec, secret })
})

const hold = Effect.fnUntraced(function* (shoot: Shoot) {
  if (!Trouble.isHeld(shoot)) return
  yield* report(shoot, Status.held(shoot))
  const isReleased = Effect.map(latestOf(shoot), (latest) => !latest || !Trouble.isHeld(latest))
  yield* Poll.until(isReleased, { what: "sandbox.infra/hold was not removed", limit: "5 minutes" })
})

/** As upstream, the infrastructure is looked at only when its config has changed, on waking, and when `isAsked`. */
const build = Effect.fnUntraced(function* (shoot: Shoot, seed: Seed, isAsked: boolean) {
  const { spec, status } = shoot
  const asleep = spec.hibernation?.enabled
  // A hibernation fails last, which leaves the API server down although the status says that it is awake.
  if (!asleep) yield* Trouble.failure(shoot)
  const site = yield* siteOf(shoot, seed)
  const name = spec.cloudProfile?.name ?? ""
  const profile = yield* (yield* Kube).live.get(CloudProfile, { name })
  if (!profile) return yield* new SandboxError({ message: `The CloudProfile ${name} does not exist` })
  const moveIn = Effect.map(DataPlane.make(technicalIdOf(shoot), site.cloud), (cluster) => ({ cluster }))
  const tenant = yield* seed.tenants.ensure(shoot.metadata.uid, moveIn)
  const { cluster } = tenant
  const config = spec.provider.infrastructureConfig
  const isCurrent = !isAsked && !status?.hibernated && Json.equals(tenant.built, config)
  const infrastructure = isCurrent ? Effect.void : site.reconcile
  if (asleep && status?.advertisedAddresses && !cluster.isAwake()) yield* infrastructure
  else {
    const [autoscaler] = yield* Effect.all([cluster.wake, infrastructure], { concurrency: "unbounded" })
    yield* autoscaler.resize(asleep ? [] : Machines.groupsOf(spec, profile.spec))
  }
  tenant.built = config
  if (asleep) yield* Effect.zipRight(cluster.sleep, Trouble.failure(shoot))
  yield* hold(shoot)
  yield* report(shoot, Status.succeeded(shoot, cluster.identity.url))
})

const destroy = Effect.fnUntraced(function* (shoot: Shoot, seed: Seed) {
  yield* Trouble.failure(shoot)
  const site = yield* siteOf(shoot, seed)
  yield* seed.tenants.get(shoot.metadata.uid)?.cluster.dismantle ?? Effect.void
  yield* seed.tenants.close(shoot.metadata.uid)
  yield* site.destroy
  yield* hold(shoot)
  yield* onLatest(shoot, (latest) => Finalizers.set(Shoot, latest, finalizer, false))
})

/** Gardener answers these annotations with a new generation. A CRD can't, so the operation is made `Pending`. */
const takeRequest = Effect.fnUntraced(function* (shoot: Shoot) {
  const kube = yield* Kube
  const expected = shoot.status?.lastOperation?.state === "Failed" ? "retry" : "reconcile"
  if (shoot.metadata.annotations?.[operationAnnotation] !== expected) return false
  yield* report(shoot, Status.requested(shoot))
  const withoutRequest = { metadata: { annotations: { [operationAnnotation]: null } } }
  yield* onLatest(shoot, (latest) => kube.patch(Shoot, latest, withoutRequest))
  return true
})

/** A Shoot is first checked once it has been built. */
const checkOf =
  (seed: Seed): Status.Change =>
  (shoot, now) => {
    const isUp = seed.tenants.get(shoot.metadata.uid)?.cluster.isAwake() ?? false
    return shoot.status?.conditions ? Health.checked(shoot, isUp, now) : {}
  }

const fail = Effect.fnUntraced(function* <E>(shoot: Shoot, seed: Seed, error: E) {
  const code = error instanceof Coded ? error.code : undefined
  const failed = Status.failed(shoot, messageOf(error), code)
  yield* report(shoot, (latest, now) => ({ ...failed(latest, now), ...checkOf(seed)(latest, now) }))
  if (!Status.isFinal(code)) return yield* Effect.fail(error)
})

/** Builds, hibernates and deletes Shoots, and reports on it as Gardener does. */
export const controller = (seed: Seed): Controller.Controller<Kube> =>
  Controller.plain(Shoot, {
    backoff: { first: "500 millis", max: "10 seconds" },
    timeout: "10 minutes",
    reconcile: Effect.fnUntraced(function* (found, run) {
      const shoot = yield* Finalizers.set(Shoot, found, finalizer, true)
      if (!Finalizers.has(shoot, finalizer)) return
      const isAsked = yield* takeRequest(shoot)
      if (isAsked || Status.isDue(shoot)) {
        yield* report(shoot, Status.started(shoot))
        const operation = Effect.gen(function* () {
          yield* shoot.metadata.deletionTimestamp ? destroy(shoot, seed) : build(shoot, seed, isAsked)
        })
        yield* Effect.catchAll(operation, (error) => fail(shoot, seed, error))
        // Our own writes don't wake us, and one of them may have hidden a change to the spec.
        return yield* run.recheck(healthCheckDelay)
      }
      const check = checkOf(seed)
      if (Json.contains(shoot.status, check(shoot, yield* Time.now))) return
      yield* report(shoot, check)
      yield* run.recheck(0)
    }),
  })
