import { Kind, Kube, type KubeError, type Reads } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Schema, type Scope } from "effect"
import * as Backups from "../br/Backups.js"
import * as Checkpoints from "../br/Checkpoints.js"
import { Backup, Restore } from "../br/Kinds.js"
import * as Restores from "../br/Restores.js"
import * as Chaos from "../chaos/Kinds.js"
import * as Mesh from "../chaos/Mesh.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Components from "../kubernetes/Components.js"
import * as Crds from "../kubernetes/Crds.js"
import * as Singleton from "../kubernetes/Singleton.js"
import type { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import type { Storage } from "../storage/Storage.js"
import type { Directory } from "../system/Directory.js"
import * as Slots from "../system/Slots.js"
import * as Operator from "../tidb/Operator.js"
import { TidbCluster } from "../tidb/TidbCluster.js"

const { Int, Struct, optional } = Schema

const Crd = Kind.make({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  scope: "Cluster",
  schema: Kind.NoBody,
})

const Deployment = Kind.make({
  apiVersion: "apps/v1",
  kind: "Deployment",
  schema: Struct({ status: optional(Struct({ readyReplicas: optional(Int) })) }),
})

const workloadControllers = [
  "statefulset-controller",
  "deployment-controller",
  "replicaset-controller",
  "daemonset-controller",
  "job-controller",
  "ttl-after-finished-controller",
  "ephemeral-volume-controller",
  "disruption-controller",
  "persistentvolume-binder-controller",
  "persistentvolume-protection-controller",
  "persistentvolumeclaim-protection-controller",
]

const kinds: ReadonlyArray<Kind.Resource> = [TidbCluster, Backup, Restore]

const hasCrds = (reads: Reads, wanted = kinds) =>
  Effect.every(wanted, (kind) => Effect.map(reads.get(Crd, { name: Kind.qualifiedName(kind) }), Boolean))

const isRunning = (reads: Reads, name: string) =>
  Effect.map(reads.list(Deployment), (all) =>
    all.some(({ metadata, status }) => metadata.name === name && status?.readyReplicas),
  )

/**
 * Starts kube-controller-manager, and gives a controller that runs the stand-ins for TiDB Operator and Chaos Mesh,
 * each for as long as somebody has it installed: its CRDs, and a Deployment with a ready pod.
 */
export const start = (
  server: ApiServer,
): Effect.Effect<
  Controller.Controller<never>,
  SandboxError | KubeError,
  Directory | Programs | Storage | Scope.Scope
> =>
  Effect.gen(function* () {
    const { kube } = server
    const running = yield* Slots.make<unknown, Directory | Programs | Storage>()
    // It is restarted for the CRDs, which its garbage collector would otherwise ignore for up to half a minute.
    const manage = (withCrds: boolean) => {
      const known = withCrds
        ? Effect.forEach(kinds, (kind) => Crds.discovered(server, kind), { discard: true })
        : Effect.void
      const manager = Effect.zipRight(known, Components.controllerManager(server, workloadControllers))
      return running.ensure("manager", manager, String(withCrds))
    }
    const run = <R>(controllers: ReadonlyArray<Controller.Controller<R>>) =>
      Controller.run(controllers).pipe(Effect.provideService(Kube, kube), Effect.annotateLogs({ cluster: server.name }))
    const operator = run<Kube | Storage>([
      Operator.controller,
      Backups.controller,
      Checkpoints.controller,
      Restores.controller,
    ])
    const mesh = run(Mesh.controllers)
    yield* manage(yield* hasCrds(kube.live))
    return Singleton.controller("installation", () =>
      Effect.gen(function* () {
        const hasMesh = (yield* isRunning(kube, "chaos-controller-manager")) && (yield* hasCrds(kube, Chaos.kinds))
        yield* hasMesh ? running.ensure("chaos-mesh", Effect.forkScoped(mesh)) : running.close("chaos-mesh")
        if (!(yield* isRunning(kube, "tidb-controller-manager")) || !(yield* hasCrds(kube)))
          return yield* running.close("operator")
        yield* manage(true)
        yield* running.ensure("operator", Effect.forkScoped(operator))
      }),
    )
  })
