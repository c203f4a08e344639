import * as path from "node:path"
import { Kube, type KubeClient, type KubeError } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Fiber, type Scope } from "effect"
import * as BrManager from "../br/Manager.js"
import * as Cdc from "../cdc/Cdc.js"
import type { Cloud } from "../clouds/Cloud.js"
import * as Dumpling from "../dumpling/Dumpling.js"
import * as Stores from "../keyspaces/Stores.js"
import * as Usage from "../keyspaces/Usage.js"
import * as ApiServer from "../kubernetes/ApiServer.js"
import * as Components from "../kubernetes/Components.js"
import type { Etcd } from "../kubernetes/Etcd.js"
import * as Lightning from "../lightning/Lightning.js"
import type { Programs } from "../programs/Programs.js"
import { cannot, type SandboxError } from "../SandboxError.js"
import type { Settings } from "../Settings.js"
import type { Storage } from "../storage/Storage.js"
import type { Directory } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"
import * as Slots from "../system/Slots.js"
import * as Databases from "../tidb/Databases.js"
import * as HttpPorts from "../tidb/HttpPorts.js"
import * as TidbServer from "../tidb-server/TidbServer.js"
import * as Autoscaler from "./Autoscaler.js"
import * as Binary from "./Binary.js"
import * as DeadNodes from "./DeadNodes.js"
import * as Installation from "./Installation.js"
import * as Kubelet from "./Kubelet.js"
import * as LoadBalancers from "./LoadBalancers.js"
import { Planes } from "./Names.js"
import * as PortForward from "./PortForward.js"
import * as Runtime from "./Runtime.js"
import * as Volumes from "./Volumes.js"

export type Needs = Directory | Programs | Settings | Etcd | Storage | Planes

/** The Kubernetes cluster behind a Shoot, or an existing cluster. Its address, keys and data last while it sleeps. */
export interface DataPlane {
  readonly identity: ApiServer.Identity
  readonly isAwake: () => boolean
  /** Starts the API server and all that runs against it, unless they are running. Gives what keeps its Nodes. */
  readonly wake: Effect.Effect<Autoscaler.Autoscaler, SandboxError>
  readonly sleep: Effect.Effect<void>
  /** Stops it for good, and removes from the cloud what deleting every Service and claim would remove. */
  readonly dismantle: Effect.Effect<void, SandboxError | KubeError>
}

interface Awake {
  readonly kube: KubeClient
  readonly autoscaler: Autoscaler.Autoscaler
  readonly standIns: Fiber.Fiber<never, Controller.CacheNotSynced>
}

const start = (identity: ApiServer.Identity, cloud: Cloud, usage: Usage.Usage) =>
  Effect.gen(function* () {
    const server = yield* ApiServer.start(identity)
    yield* Components.scheduler(server)
    const installation = yield* Installation.start(server)
    yield* Volumes.installClass(server.kube, cloud)
    const planes = yield* Planes
    yield* Effect.acquireRelease(
      Effect.sync(() => planes.add(server.kube)),
      () => Effect.sync(() => planes.delete(server.kube)),
    )
    const stores = yield* Stores.make(identity.name, path.join(identity.directory, "keyspaces"))
    const programs = [
      BrManager.program(server, stores),
      Lightning.program,
      Dumpling.program,
      yield* Cdc.program,
      TidbServer.program(stores, usage),
      Binary.program(identity.name, yield* Packages.fileOf("@infra/host", "bin/infra-provider.js")),
    ]
    const runtime = yield* Runtime.make<Needs | Kube>(server, programs).pipe(Effect.provideService(Kube, server.kube))
    const kubeletPort = yield* PortForward.serve(server.kube, yield* identity.authority.server, runtime)
    const autoscaler = yield* Autoscaler.make(server.kube, kubeletPort)
    const standIns = Effect.gen(function* () {
      return yield* Controller.run([
        Kubelet.controller(server, runtime),
        runtime.sweeper,
        stores.sweeper,
        autoscaler.controller,
        DeadNodes.controller,
        Volumes.provisioner(cloud),
        Volumes.reclaimer(cloud),
        yield* LoadBalancers.controller(cloud),
        installation,
        yield* HttpPorts.controller(usage),
        yield* Databases.controller(identity.name, path.join(identity.directory, "volumes")),
      ])
    }).pipe(Effect.scoped, Effect.provideService(Kube, server.kube), Effect.annotateLogs({ cluster: identity.name }))
    return { kube: server.kube, autoscaler, standIns: yield* Effect.forkScoped(standIns) }
  }).pipe(Effect.mapError(cannot(`start ${identity.name}`)))

/** A new cluster, asleep and empty. Closing the scope stops it and removes its files. */
export const make = (name: string, cloud: Cloud): Effect.Effect<DataPlane, SandboxError, Needs | Scope.Scope> =>
  Effect.gen(function* () {
    const identity = yield* ApiServer.prepare(name)
    const running = yield* Slots.make<Awake, Needs>()
    const awake = running.ensure(name, start(identity, cloud, Usage.make()))
    return {
      identity,
      isAwake: () => running.get(name) !== undefined,
      wake: Effect.map(awake, ({ autoscaler }) => autoscaler),
      sleep: running.close(name),
      dismantle: Effect.gen(function* () {
        const { kube, standIns } = yield* awake
        yield* Fiber.interrupt(standIns)
        yield* LoadBalancers.removeAll(kube, cloud)
        yield* Volumes.releaseAll(kube, cloud)
      }),
    }
  })
