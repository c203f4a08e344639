import { Effect } from "effect"
import type { Step } from "../../../api/ClusterStatus.js"
import type { Reads } from "../../../kube/Kube.js"
import { timestamp } from "../../../kube/Meta.js"
import type { Stalled, Waiting } from "../../../runtime/Outcome.js"
import { titleOf } from "../../turns/Agenda.js"
import { obstacleOn } from "../../turns/Turn.js"
import type { Scene, Task } from "../Scene.js"

export type Hold = Waiting | Stalled

/** Why this step may not start now, if it may not. An upgrade or a pause takes its place in line among the jobs. */
export const holdOn: (scene: Scene, reads: Reads, step: Step | undefined, now: number) => Task<Hold | undefined> =
  Effect.fnUntraced(function* ({ cluster, run }, reads, step, now) {
    if (step !== "Upgrade" && step !== "Pause") return yield* Effect.as(run.report({ queued: undefined }), undefined)
    const { queued } = cluster.status
    const since = queued?.step === step ? queued.since : timestamp(now)
    const hold = yield* obstacleOn(reads, cluster, { type: step, title: titleOf(step, cluster), since })
    yield* run.report({ queued: hold && { step, since } })
    return hold
  })
