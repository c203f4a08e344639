import { messageOf } from "@infra/core/internal"
import { isConflict, Kube } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Schema } from "effect"
import { Aws } from "../aws/Aws.js"
import * as Finalizers from "../kubernetes/Finalizers.js"
import * as Time from "../kubernetes/Time.js"
import { SandboxError } from "../SandboxError.js"
import * as ShootCluster from "../shoot/ShootCluster.js"
import type { Slots } from "../system/Slots.js"
import * as AwsConfig from "./AwsConfig.js"
import * as Credentials from "./admission/Credentials.js"
import * as Infrastructure from "./Infrastructure.js"
import { CloudProfile, CredentialsBinding, Shoot, technicalIdOf } from "./Kinds.js"
import * as Machines from "./Machines.js"
import * as Status from "./Status.js"

/** The clusters of the Shoots that exist, by uid. */
export type Clusters = Slots<ShootCluster.ShootCluster, ShootCluster.Needs>

const finalizer = "gardener"
const operationAnnotation = "gardener.cloud/operation"
/** Long enough for a watcher to see the conditions at `Progressing`. */
const healthCheckDelay = "300 millis"

/** Writes to the Shoot as it now is: its owner may have changed it while an operation ran. */
const onLatest = <E>(shoot: Shoot, write: (latest: Shoot) => Effect.Effect<unknown, E, Kube>) =>
  Effect.flatMap(Kube, (kube) => kube.live.get(Shoot, shoot.metadata)).pipe(
    Effect.flatMap((latest) => (latest?.metadata.uid === shoot.metadata.uid ? write(latest) : Effect.void)),
    Effect.retry({ while: isConflict, times: 10 }),
  )

const report = (shoot: Shoot, change: Status.Change) =>
  onLatest(shoot, (latest) =>
    Effect.gen(function* () {
      yield* (yield* Kube).patchStatus(Shoot, latest, change(latest.status ?? {}, yield* Time.now))
    }),
  )

const siteOf = Effect.fnUntraced(function* (shoot: Shoot) {
  const { region, credentialsBindingName: name = "", provider } = shoot.spec
  const binding = yield* (yield* Kube).live.get(CredentialsBinding, { namespace: shoot.metadata.namespace, name })
  if (!binding) return yield* new SandboxError({ message: `The CredentialsBinding ${name} does not exist` })
  const accessKey = yield* Effect.catchTag(
    Credentials.accessKeyOf(binding),
    "Denied",
    ({ message }) => new Infrastructure.Hopeless({ code: "ERR_INFRA_UNAUTHENTICATED", message }),
  )
  return {
    target: { endpoint: (yield* Aws).endpoint, region, accessKey },
    technicalId: technicalIdOf(shoot),
    config: yield* Schema.decodeUnknown(AwsConfig.Infrastructure)(provider.infrastructureConfig),
  }
})

const build = Effect.fnUntraced(function* (shoot: Shoot, clusters: Clusters) {
  const site = yield* siteOf(shoot)
  const name = shoot.spec.cloudProfile?.name ?? ""
  const profile = yield* (yield* Kube).live.get(CloudProfile, { name })
  if (!profile) return yield* new SandboxError({ message: `The CloudProfile ${name} does not exist` })
  const cluster = yield* clusters.ensure(shoot.metadata.uid, ShootCluster.make(site))
  const asleep = shoot.spec.hibernation?.enabled
  if (asleep && shoot.status?.hibernated) yield* Infrastructure.reconcile(site)
  else {
    const [autoscaler] = yield* Effect.all([cluster.wake, Infrastructure.reconcile(site)], { concurrency: "unbounded" })
    yield* autoscaler.resize(asleep ? [] : Machines.groupsOf(shoot.spec, profile.spec))
  }
  if (asleep) yield* cluster.sleep
  yield* report(shoot, Status.succeeded(shoot, cluster.identity.url))
})

const destroy = Effect.fnUntraced(function* (shoot: Shoot, clusters: Clusters) {
  const site = yield* siteOf(shoot)
  yield* clusters.get(shoot.metadata.uid)?.dismantle ?? Effect.void
  yield* clusters.close(shoot.metadata.uid)
  yield* Infrastructure.destroy(site)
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

/** Builds, hibernates and deletes Shoots, and reports on it as Gardener does. */
export const controller = (clusters: Clusters): Controller.Controller<Kube | Aws> =>
  Controller.plain(Shoot, {
    backoff: { first: "500 millis", max: "10 seconds" },
    reconcile: Effect.fnUntraced(function* (found, run) {
      const shoot = yield* Finalizers.set(Shoot, found, finalizer, true)
      if (!Finalizers.has(shoot, finalizer)) return
      if ((yield* takeRequest(shoot)) || Status.isDue(shoot)) {
        yield* report(shoot, Status.started(shoot))
        yield* (shoot.metadata.deletionTimestamp ? destroy : build)(shoot, clusters).pipe(
          Effect.catchTag("Hopeless", ({ message, code }) => report(shoot, Status.failed(shoot, message, code))),
          Effect.tapError((error) => report(shoot, Status.failed(shoot, messageOf(error)))),
        )
        // Our own writes don't wake us, and one of them may have hidden a change to the spec.
        yield* run.recheck(healthCheckDelay)
      } else if (Status.awaitsCheck(shoot)) {
        yield* report(shoot, Status.checked)
      }
    }),
  })
