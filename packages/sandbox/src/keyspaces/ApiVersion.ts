/** TiKV's `storage.api-version`, which its first start fixes. Only version 2 has keyspaces. */

import { Json, type Kube, type KubeError } from "@infra/core/kube"
import { Waiting } from "@infra/core/runtime"
import { Effect, Either, Predicate } from "effect"
import type { Pod } from "../kubernetes/Workloads.js"
import * as Mounts from "../shoot/Mounts.js"
import * as Config from "../tidb/Config.js"
import type { State } from "../tidb/Pd.js"
import * as PdData from "../tidb/PdData.js"
import { instanceLabel, roleLabels } from "../tidb/TidbCluster.js"

/** The version that a TiKV with this config starts with, or why it does not start. */
export const check = (config: string | undefined, { apiVersion, stores }: State): Either.Either<1 | 2, string> => {
  const section = Either.getOrUndefined(Config.parse(config))?.storage
  const storage = Predicate.isRecord(section) ? section : {}
  const wanted = storage["api-version"] === 2 ? 2 : 1
  if (wanted === 2 && storage["enable-ttl"] !== true) {
    return Either.left("invalid configuration: storage.enable_ttl must be true in API V2")
  }
  const fixed = apiVersion ?? (stores.some(({ role }) => role === "tikv") ? 1 : wanted)
  return fixed === wanted
    ? Either.right(wanted)
    : Either.left(`unable to switch \`storage.api_version\` from V${fixed} to V${wanted}`)
}

/** Keeps a TiKV pod from starting with a version that its cluster cannot take. Any other pod passes. */
export const admit = (pod: Pod): Effect.Effect<void, Waiting | KubeError, Kube> =>
  Effect.gen(function* () {
    const { namespace, labels } = pod.metadata
    if (!Json.contains(labels, roleLabels("tikv"))) return
    const address = { namespace, instance: labels?.[instanceLabel] ?? "" }
    const state = yield* PdData.read(address)
    if (!state) return
    const volume = pod.spec.volumes?.find(({ name }) => name === "config")
    const version = yield* Either.mapLeft(
      check(volume && (yield* Mounts.contentOf(pod, volume)).get("config-file"), state),
      (message) => new Waiting({ reason: "CrashLoopBackOff", message }),
    )
    if (version === 2 && !state.apiVersion) yield* PdData.update(address, (now) => ({ ...now, apiVersion: version }))
  })
