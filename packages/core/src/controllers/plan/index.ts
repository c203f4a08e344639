/** Plans: the controllers run as ever, on drafts of every cluster and on ports that only look. */

import { Effect, type Scope } from "effect"
import { kinds } from "../../api/Kinds.js"
import type { KubeError } from "../../kube/Errors.js"
import type { Services } from "../jobs/Target.js"
import * as Cast from "./Cast.js"
import { enact, entailed, type Proposal, stored } from "./Proposal.js"
import { rehearse } from "./Rehearse.js"
import { type Entry, entryOf } from "./Report.js"
import { Stage } from "./Stage.js"

export type { Change } from "./Changes.js"
export { enact, type Proposal, stored, toApply } from "./Proposal.js"
export { isRehearsed } from "./Rehearse.js"
export { type Entry, type Summary, summaryOf } from "./Report.js"
export { layer } from "./Stage.js"

const rankOf = ({ resource }: Cast.Member): number => kinds.findIndex(({ kind }) => kind === resource.kind)

/** What the controllers would do once these proposals, which have been enacted in the draft, were true. */
export const make = (
  enacted: ReadonlyArray<Proposal>,
): Effect.Effect<ReadonlyArray<Entry>, KubeError, Services | Stage | Scope.Scope> =>
  Effect.gen(function* () {
    const more = (yield* Effect.forEach(enacted, entailed)).flat()
    yield* Effect.forEach(more, enact)
    const proposals = [...enacted, ...more]
    const writes = new Map(
      (yield* Stage).take().flatMap((act) => {
        const object = "resource" in act && (act.after ?? act.before)
        return object ? [[Cast.idOf({ resource: act.resource, ref: object.metadata }), act] as const] : []
      }),
    )
    const given = new Map(proposals.map((proposal) => [Cast.idOf(proposal), proposal]))
    const changed = proposals.filter((proposal) => writes.has(Cast.idOf(proposal)))
    const members = [...proposals, ...(yield* Cast.around(changed))].sort((a, b) => rankOf(a) - rankOf(b))
    // As they are now, since the rehearsal gives them a status.
    const befores = new Map(
      yield* Effect.forEach(members, (member) => {
        const id = Cast.idOf(member)
        const before = given.has(id) ? Effect.succeed(given.get(id)?.before) : stored(member.resource, member.ref)
        return Effect.map(before, (object) => [id, object] as const)
      }),
    )
    const performances = yield* rehearse(members.map(({ resource, ref }) => ({ resource, ref })))
    const entries = yield* Effect.forEach(performances, (performance) =>
      Effect.gen(function* () {
        const id = Cast.idOf(performance)
        const [before, write] = [befores.get(id), writes.get(id)]
        const after =
          write || performance.acts.length > 0 ? yield* stored(performance.resource, performance.ref) : before
        return entryOf({ performance, before, after, write, isInFiles: given.has(id) }) ?? []
      }),
    )
    return entries.flat()
  })
