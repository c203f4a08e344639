import * as path from "node:path"
import { Json, Kube, Secret, secretValue } from "@infra/core/kube"
import { Controller, Waiting } from "@infra/core/runtime"
import { Effect, type Scope } from "effect"
import * as Finalizers from "../kubernetes/Finalizers.js"
import { Pod, secretOf, Volume } from "../kubernetes/Workloads.js"
import { setBackend } from "../shoot/Kubelet.js"
import { remove } from "../system/Directory.js"
import type { KeyPair } from "../system/Pki.js"
import * as Slots from "../system/Slots.js"
import { serverTlsVolume } from "./Members.js"
import * as Mysqld from "./Mysqld.js"
import { instanceLabel, labelsFor, sqlPort } from "./TidbCluster.js"

const finalizer = "sandbox.infra/data"

/** On a TiDB pod: a digest of the server certificate that there was when it started. */
const certificateAnnotation = "sandbox.infra/certificate"

/** On any TiDB pod: mysqld is killed, and stays down for as long as this is there. The pods stay ready. */
const stopAnnotation = "sandbox.infra/stop-mysqld"

interface Database extends Mysqld.Mysqld {
  readonly tls: KeyPair | undefined
}

/** The scheduled TiDB pods whose data this volume holds. */
const serversOf = Effect.fnUntraced(function* ({ metadata, spec, status }: Volume) {
  const labels = labelsFor(metadata.labels?.[instanceLabel] ?? "", "tidb")
  if (status?.phase !== "Bound") return []
  const pods = yield* (yield* Kube).list(Pod, { namespace: spec.claimRef?.namespace, labels })
  return pods.filter((pod) => pod.spec.nodeName)
})

const startedWith = (pod: Pod) => pod.metadata.annotations?.[certificateAnnotation]
const digestOf = (tls: KeyPair | undefined) => Json.digest([tls?.cert]).slice(0, 16)

const certificateOf = Effect.fnUntraced(function* (pod: Pod) {
  const name = secretOf(pod, serverTlsVolume)
  if (!name) return undefined
  const secret = yield* (yield* Kube).get(Secret, { namespace: pod.metadata.namespace, name })
  const [cert, key] = [secretValue(secret, "tls.crt"), secretValue(secret, "tls.key")]
  if (cert && key) return { cert, key }
  return yield* new Waiting({ reason: "NoCertificate", message: `The Secret ${name} lacks tls.crt or tls.key` })
})

/**
 * One mysqld in place of each TiDB cluster. Its data lives and dies with TiKV's first volume, under `directory`;
 * it runs while there is a TiDB pod, and each such pod is told its port. TiDB reads its certificate only at start,
 * so mysqld keeps the one that it has until the last pod that started with it is gone.
 */
export const controller = (
  shoot: string,
  directory: string,
): Effect.Effect<Controller.Controller<Kube>, never, Mysqld.Needs | Scope.Scope> =>
  Effect.map(Slots.make<Database, Mysqld.Needs>(), (running) =>
    Controller.plain(Volume, {
      name: "database",
      backoff: { first: "250 millis", max: "10 seconds" },
      reconcile: Effect.fnUntraced(function* (found, run) {
        const cluster = /^tikv-(.+)-tikv-0$/.exec(found.spec.claimRef?.name ?? "")?.[1]
        if (!cluster && !Finalizers.has(found, finalizer)) return
        const volume = yield* Finalizers.set(Volume, found, finalizer, true)
        const { name, deletionTimestamp } = volume.metadata
        const pods = yield* serversOf(volume)
        const [first] = pods.some(({ metadata }) => metadata.annotations?.[stopAnnotation] !== undefined) ? [] : pods
        const before = running.get(name)
        if (!first || (before && !(yield* before.isRunning))) yield* running.close(name)
        if (deletionTimestamp && volume.status?.phase !== "Bound") {
          yield* remove(path.join(directory, name))
          yield* Finalizers.set(Volume, volume, finalizer, false)
        }
        if (!first) return

        const isHeld = before && pods.some((pod) => startedWith(pod) === digestOf(before.tls))
        const tls = isHeld ? before.tls : yield* certificateOf(first)
        const log = `${shoot}-${first.metadata.namespace}-${cluster}-mysqld`
        const start = Effect.map(Mysqld.start(log, path.join(directory, name), tls), (mysqld) => ({ ...mysqld, tls }))
        const { port } = yield* running.ensure(name, start, digestOf(tls))
        for (const pod of pods) {
          const digest = startedWith(pod) ?? digestOf(yield* certificateOf(pod))
          yield* setBackend(pod, sqlPort, port, { [certificateAnnotation]: digest })
        }
        // No watch tells of a mysqld that has died.
        yield* run.recheck("5 seconds")
      }),
    }),
  )
