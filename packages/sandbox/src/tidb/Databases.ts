import * as path from "node:path"
import { Json, Kube, Secret, secretValue } from "@infra/core/kube"
import { Controller, Waiting } from "@infra/core/runtime"
import { Effect, type Scope } from "effect"
import * as Finalizers from "../kubernetes/Finalizers.js"
import { Pod, Volume } from "../kubernetes/Workloads.js"
import { backendOf, portAnnotation } from "../shoot/Kubelet.js"
import { remove } from "../system/Directory.js"
import * as Slots from "../system/Slots.js"
import { serverTlsVolume } from "./Members.js"
import * as Mysqld from "./Mysqld.js"
import { instanceLabel, labelsFor, sqlPort } from "./TidbCluster.js"

const finalizer = "sandbox.infra/data"

/** The scheduled TiDB pods whose data this volume holds. */
const serversOf = Effect.fnUntraced(function* ({ metadata, spec, status }: Volume) {
  const labels = labelsFor(metadata.labels?.[instanceLabel] ?? "", "tidb")
  if (status?.phase !== "Bound") return []
  const pods = yield* (yield* Kube).list(Pod, { namespace: spec.claimRef?.namespace, labels })
  return pods.filter((pod) => pod.spec.nodeName)
})

const certificateOf = Effect.fnUntraced(function* ({ metadata, spec }: Pod) {
  const name = spec.volumes?.find((volume) => volume.name === serverTlsVolume)?.secret?.secretName
  if (!name) return undefined
  const secret = yield* (yield* Kube).get(Secret, { namespace: metadata.namespace, name })
  const [cert, key] = [secretValue(secret, "tls.crt"), secretValue(secret, "tls.key")]
  if (cert && key) return { cert, key }
  return yield* new Waiting({ reason: "NoCertificate", message: `The Secret ${name} lacks tls.crt or tls.key` })
})

/**
 * One mysqld in place of each TiDB cluster. Its data lives and dies with TiKV's first volume, under `directory`;
 * it runs while there is a TiDB pod, and each such pod is told its port.
 */
export const controller = (
  shoot: string,
  directory: string,
): Effect.Effect<Controller.Controller<Kube>, never, Mysqld.Needs | Scope.Scope> =>
  Effect.map(Slots.make<Mysqld.Mysqld, Mysqld.Needs>(), (running) =>
    Controller.plain(Volume, {
      name: "database",
      backoff: { first: "250 millis", max: "10 seconds" },
      reconcile: Effect.fnUntraced(function* (found, run) {
        const cluster = /^tikv-(.+)-tikv-0$/.exec(found.spec.claimRef?.name ?? "")?.[1]
        if (!cluster && !Finalizers.has(found, finalizer)) return
        const volume = yield* Finalizers.set(Volume, found, finalizer, true)
        const { name, deletionTimestamp } = volume.metadata
        const pods = yield* serversOf(volume)
        const [first] = pods
        if (!first || !(yield* running.get(name)?.isRunning ?? Effect.succeed(true))) yield* running.close(name)
        if (deletionTimestamp && volume.status?.phase !== "Bound") {
          yield* remove(path.join(directory, name))
          yield* Finalizers.set(Volume, volume, finalizer, false)
        }
        if (!first) return

        const tls = yield* certificateOf(first)
        const log = `${shoot}-${first.metadata.namespace}-${cluster}-mysqld`
        const start = Mysqld.start(log, path.join(directory, name), tls)
        const { port } = yield* running.ensure(name, start, Json.digest([tls]))
        for (const pod of pods.filter((pod) => backendOf(pod, sqlPort) !== port)) {
          yield* (yield* Kube).patch(Pod, pod, { metadata: { annotations: { [portAnnotation(sqlPort)]: `${port}` } } })
        }
        // No watch tells of a mysqld that has died.
        yield* run.recheck("5 seconds")
      }),
    }),
  )
