import { it } from "@effect/vitest"
import {
  Account,
  Controller,
  Controllers,
  DataPlane,
  Kube,
  Namespace,
  Network,
  Provider,
  ProviderType,
  Secret,
  Waiting,
} from "@infra/core"
import { cluster, MemoryPorts, World } from "@infra/core/testing"
import { Gardener } from "@infra/gardener"
import { Clock, Effect, Layer } from "effect"
import { applyPlatform, documentsOf, examples, withSpec } from "../../core/test/support/Examples.js"
import { CredentialsBinding, SecretBinding, Shoot } from "../src/Kinds.js"

export const garden = cluster("the garden")

const checks = ["APIServerAvailable", "ControlPlaneHealthy", "EveryNodeReady", "SystemComponentsHealthy"]
const retry = "gardener.cloud/operation"

const hasCredentials = (kube, { metadata, spec }) =>
  spec.credentialsBindingName === "gcp-sandbox"
    ? Effect.succeed(true)
    : Effect.forEach([spec.secretBindingName ? SecretBinding : CredentialsBinding, Secret], (kind) =>
        kube.live.get(kind, metadata),
      ).pipe(Effect.map((found) => found.every(Boolean)))

/**
 * A stand-in for Gardener: each operation takes a minute, and a deletion needs its confirmation and credentials. The
 * annotation `fail` ends an operation in that state, with the code in `code`.
 */
const gardenlet = () => {
  const due = new Map()
  return Controller.plain(Shoot, {
    reconcile: Effect.fnUntraced(function* (shoot) {
      const kube = yield* Kube
      const { uid, generation, finalizers, deletionTimestamp, annotations = {} } = shoot.metadata
      if (!finalizers) shoot = yield* kube.patch(Shoot, shoot, { metadata: { finalizers: ["gardener"] } })
      if (annotations[retry] === "retry") {
        due.delete(uid + generation)
        shoot = yield* kube.patchStatus(Shoot, shoot, { lastOperation: { state: "Processing" } })
        shoot = yield* kube.patch(Shoot, shoot, { metadata: { annotations: { [retry]: null } } })
      }
      if (shoot.status?.observedGeneration === generation && shoot.status.lastOperation.state !== "Processing") return
      const now = yield* Clock.currentTimeMillis
      if (!due.has(uid + generation)) due.set(uid + generation, now + 60_000)
      if (now < due.get(uid + generation))
        return yield* new Waiting({ reason: "Busy", message: "", recheck: due.get(uid + generation) - now })
      if (!(yield* hasCredentials(kube, shoot))) return
      const { fail, code = "ERR_INFRA_QUOTA_EXCEEDED" } = annotations
      if (deletionTimestamp && !fail) {
        if (annotations["confirmation.gardener.cloud/deletion"] !== "true") return
        return yield* kube.patch(Shoot, shoot, { metadata: { finalizers: [] } })
      }
      const hibernated = shoot.spec.hibernation?.enabled ?? false
      const conditions = checks.map((type) => ({
        type,
        status: "True",
        reason: hibernated ? "ConditionNotChecked" : "Fine",
      }))
      yield* kube.patchStatus(Shoot, shoot, {
        observedGeneration: generation,
        lastOperation: {
          type: deletionTimestamp ? "Delete" : "Reconcile",
          state: fail ?? "Succeeded",
          lastUpdateTime: new Date(now).toISOString(),
        },
        ...(fail
          ? { lastErrors: [{ description: "out of vCPUs", codes: [code] }] }
          : { lastErrors: null, hibernated, conditions }),
      })
    }),
  })
}

/** The real driver, on a client of the garden that `wrap` may change. */
export const layerWith = (wrap = Effect.succeed) =>
  Layer.mergeAll(
    MemoryPorts.installation,
    MemoryPorts.cloud,
    DataPlane.layer([
      Effect.flatMap(Effect.flatMap(garden, wrap), (client) =>
        Gardener.driver({ garden: client, projectName: "tidb" }),
      ),
    ]),
  )

export const layer = layerWith()

const [account, type, provider] = documentsOf("platform-gcp")

export const clouds = {
  aws: { network: withSpec(examples.network, { zones: ["us-west-2a"] }), secondZone: "us-west-2b", applyPlatform },
  gcp: {
    network: withSpec(examples.network, { provider: "gcp-main", region: "us-west1", zones: ["us-west1-a"] }),
    secondZone: "us-west1-b",
    applyPlatform: (world) =>
      Effect.all([world.apply(Account, account), world.apply(ProviderType, type), world.apply(Provider, provider)]),
  },
}

export const startGardenlet = Effect.flatMap(garden, (client) =>
  Effect.forkScoped(Effect.provideService(Controller.run([gardenlet()]), Kube, client)),
)

export const applyProject = (world, cloud = clouds.aws) =>
  Effect.zipRight(
    Effect.flatMap(garden, (client) => client.create(Namespace, { metadata: { name: "garden-tidb" } })),
    cloud.applyPlatform(world),
  )

const applyGarden = (world, cloud = clouds.aws) => Effect.zipRight(startGardenlet, applyProject(world, cloud))

export const inGarden = (kind) => Effect.flatMap(garden, (client) => client.live.list(kind))
export const shoot = Effect.map(inGarden(Shoot), ([only]) => only)
export const patchShoot = (patch) =>
  Effect.flatMap(Effect.zip(garden, shoot), ([client, live]) => client.patch(Shoot, live, patch))
export const patchShootStatus = (patch) =>
  Effect.flatMap(Effect.zip(garden, shoot), ([client, live]) => client.patchStatus(Shoot, live, patch))

export const status = Effect.flatMap(World, (world) =>
  Effect.map(world.get(Network, examples.network.metadata), (found) => found?.status),
)

export const story = (name, body, ports = layer) =>
  it.scoped(name, () =>
    Effect.gen(function* () {
      const world = yield* World
      const [program] = yield* Effect.all([world.start(Controllers.all, ports), applyGarden(world), world.settle()])
      yield* Effect.gen(() => body(world, program))
    }).pipe(Effect.provide(World.layer)),
  )
