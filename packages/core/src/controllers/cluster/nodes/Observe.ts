import { Effect } from "effect"
import type { KubeError } from "../../../kube/Errors.js"
import type { Reads } from "../../../kube/Kube.js"
import type { Owner } from "../../../ports/Owner.js"
import { Stalled } from "../../../runtime/Outcome.js"
import { OwnConfigMap, StatefulSet, TidbCluster, VolumeClaim } from "../Kinds.js"
import { metadataOf, namespaceOf, tidbName } from "../Layout.js"
import type { Scene } from "../Scene.js"
import type { Observed } from "./Progress.js"
import * as Shape from "./Shape.js"

/** A cluster that has no TidbCluster: a new one, or one that had this shape until somebody deleted it. */
export interface Absent {
  readonly tidb: undefined
  readonly shape: Shape.Shape | undefined
}

const copyOf = (owner: Owner) => metadataOf(owner, `${tidbName}-shape`)

export const observe: (reads: Reads, owner: Owner) => Effect.Effect<Observed | Absent, Stalled | KubeError> =
  Effect.fnUntraced(function* (reads, owner) {
    const namespace = namespaceOf(owner)
    const tidb = yield* reads.get(TidbCluster, metadataOf(owner, tidbName))
    const shape =
      Shape.decode(tidb?.metadata.annotations?.[Shape.annotation]) ??
      Shape.decode((yield* reads.get(OwnConfigMap, copyOf(owner)))?.data?.shape)
    if (!tidb) return { tidb, shape }
    if (!shape) {
      const message = `The TidbCluster ${namespace}/${tidbName} has lost its annotation ${Shape.annotation}, and the copy of it is gone too. Restore either`
      return yield* new Stalled({ reason: "ShapeLost", message })
    }
    const sets = yield* reads.list(StatefulSet, { namespace })
    return { tidb, shape: Shape.asRunning(shape, tidb), sets, claims: yield* reads.list(VolumeClaim, { namespace }) }
  })

/** A TidbCluster that is made again must start as the old one ended, whatever the spec has come to say. */
export const keepCopy = ({ owner, plane }: Scene, shape: Shape.Shape): Effect.Effect<unknown, KubeError> =>
  plane.apply(OwnConfigMap, { metadata: copyOf(owner), data: { shape: Shape.encode(shape) } })
