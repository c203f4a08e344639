import { Kube, Waiting } from "@infra/core"
import { isOlderVersion, OwnConfigMap, untracked } from "@infra/core/internal"
import { Effect, Schema } from "effect"
import { Keyspace } from "../api/Keyspace.js"
import { revisionInUse } from "../api/TiDBPool.js"
import type { PodView } from "../fleet/View.js"
import { Blueprint, configMapOf, keys } from "../pools/Blueprint.js"
import type { Home, Task } from "../pools/Home.js"
import * as Pod from "./Pod.js"

// Which revision a tenant's next pod is of. A TiDB upgrades the keyspace that it starts on, and there is no way back.

const decodeBlueprint = Schema.decodeUnknownOption(Schema.parseJson(Blueprint))

export const blueprintOf = ({ pool, namespace, target }: Home, revision: string): Task<Blueprint> =>
  Effect.flatMap(target.plane.get(OwnConfigMap, { namespace, name: configMapOf(revision) }), (stored) =>
    Effect.mapError(
      decodeBlueprint(stored?.data?.[keys.blueprint]),
      () =>
        new Waiting({
          reason: "TiDBPoolNotReady",
          message: `Waiting for the config of TiDBPool ${pool.metadata.name}`,
        }),
    ),
  )

export interface Choice {
  readonly revision: string
  /** Whether a pod that is there already will do in its place. */
  readonly allows: (pod: Pod.TidbPod) => boolean
}

export const choose = (home: Home, name: string, leaving?: PodView): Task<Choice> =>
  Effect.gen(function* () {
    const current = revisionInUse(home.pool)
    const { revision: newest = current, stableRevision = current, trustedRevision, haltedRevision } = home.pool.status
    // A pod that is being upgraded goes on serving if its replacement fails. One that is being waited for has nothing to fall back on.
    const usual = trustedRevision === current || leaving?.departure?.reason === "Upgrade" ? current : stableRevision
    const least = (yield* untracked((yield* Kube).get(Keyspace, { name })))?.status.tidbVersion ?? ""
    const isAhead = usual !== newest && isOlderVersion((yield* blueprintOf(home, usual)).version, least)
    const revision = isAhead ? newest : usual
    const isSound = (pod: Pod.TidbPod) =>
      Pod.revisionOf(pod) !== haltedRevision && !isOlderVersion(Pod.versionOf(pod), least)
    return { revision, allows: (pod) => Pod.revisionOf(pod) === revision || (!leaving && isSound(pod)) }
  })

export const recordVersion = (keyspace: Keyspace, pods: ReadonlyArray<Pod.TidbPod>): Task =>
  Effect.gen(function* () {
    const known = keyspace.status.tidbVersion
    const tidbVersion = pods
      .filter(Pod.isIn("active"))
      .map(Pod.versionOf)
      .find((version) => version && (!known || isOlderVersion(known, version)))
    if (tidbVersion) yield* (yield* Kube).patchStatus(Keyspace, keyspace, { tidbVersion })
  })
