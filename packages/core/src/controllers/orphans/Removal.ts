import { Clock, Data, Duration, Effect } from "effect"
import type { Kube } from "../../kube/Kube.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudResource } from "../../ports/CloudResource.js"
import { Installation } from "../../ports/Installation.js"
import type { Ledger, ProvisionError } from "../../ports/Provision.js"
import * as Census from "./Census.js"
import type { Item } from "./Stock.js"
import { probe, type Survey } from "./Survey.js"
import { describe, doubtOf, judge, objectionTo, type Verdict } from "./Verdict.js"

export interface Removal {
  readonly verdict: Verdict
  /** Why it is not known to be gone. Without one, a read has shown it gone. */
  readonly problem: string | undefined
}

interface Options {
  /** Delete in spite of the survey's `doubt`. */
  readonly trustControlPlane: boolean
  /** How long to wait for each resource to go. */
  readonly patience: Duration.DurationInput
}

class Kept extends Data.TaggedError("Kept")<{ readonly message: string }> {}

/** The verdicts with these handles, in the order of deletion. It fails unless every one of them may be deleted. */
export const choose = (
  { verdicts, doubt, gaps }: Survey,
  handles: ReadonlyArray<string>,
  { trustControlPlane }: Pick<Options, "trustControlPlane">,
): Effect.Effect<ReadonlyArray<Verdict>, Census.OrphansError> => {
  const wanted = new Set(handles)
  const objections = [...wanted].flatMap((handle) => {
    const verdict = verdicts.find(({ item }) => item.handle === handle)
    const objection = verdict && objectionTo(verdict, wanted)
    if (verdict) return objection ? `${handle}, ${describe(verdict.item)}: ${objection}` : []
    const meant = verdicts.filter(({ item }) => item.id === handle).map(({ item }) => item.handle)
    if (meant.length > 0) return `${handle}: that is the cloud's id, which is listed under ${meant.join(" and ")}`
    return `${handle}: no resource with this id was found${gaps.length > 0 ? `, but not all was read: ${gaps[0]}` : ""}`
  })
  if (objections.length > 0) {
    const message = ["nothing was deleted:", ...objections].join("\n  ")
    return new Census.OrphansError({ message, remedy: "List the orphans again, and name ids from that list" })
  }
  if (doubt && !trustControlPlane) {
    const remedy = "If it is the right one and has all its objects, pass --trust-control-plane"
    return new Census.OrphansError({ message: `nothing was deleted: ${doubt}`, remedy })
  }
  return Effect.succeed(verdicts.filter(({ item }) => wanted.has(item.handle)))
}

/** Judges it anew, among what is `left`. The control plane is read last, so that its answer is the freshest. */
const recheck = (item: Item, left: ReadonlyArray<Item>, { stock }: Survey, options: Options) =>
  Effect.gen(function* () {
    const probes = yield* probe(
      left.filter((other) => other === item || (other.owner === item.owner && other.occupants)),
    )
    const census = yield* Census.take
    const verdict = judge(left, census, probes).find((each) => each.item === item)
    const doubt = options.trustControlPlane ? undefined : doubtOf(stock, census)
    const objection = (verdict && objectionTo(verdict, new Set())) ?? doubt
    if (objection) return yield* new Kept({ message: objection })
  })

/** In place of an owner's status. The id on record is how some resources are found, and how a lost tag is noticed. */
const ledgerOf = ({ id, purpose }: Item) => {
  const events: Array<Parameters<Ledger["event"]>[0]> = []
  let records: ReturnType<Ledger["status"]> = { cloudResources: [{ purpose, id }] }
  const report: Ledger["report"] = (fields) =>
    Effect.sync(() => {
      records = fields
    })
  const event: Ledger["event"] = (happened) => Effect.sync(() => void events.push(happened))
  const ledger: Ledger = { failures: 0, status: () => records, report, save: report, event, recheck: () => Effect.void }
  return { ledger, events, isFollowing: () => records.cloudResources?.some(({ operation }) => operation) ?? false }
}

const maxFailures = 3

/** When to try again, if time alone can cure this. Something that is in use needs a person. */
const pauseAfter = (error: ProvisionError, failures: number): Duration.DurationInput | undefined => {
  if (error._tag === "Waiting") return error.reason === "CloudResourceInUse" ? undefined : (error.recheck ?? "1 second")
  return error._tag === "CloudError" && failures < maxFailures ? Duration.seconds(2 ** failures) : undefined
}

/** Runs the protocol as the owner's controller would have, until a read shows this one resource gone. */
const removeOne = <E extends { readonly message: string }, R>(
  item: Item,
  check: Effect.Effect<void, E, R>,
  { patience }: Options,
) =>
  Effect.gen(function* () {
    const [cloud, { id: installation }] = [yield* Cloud, yield* Installation]
    const [kind = "", namespace = "", name = ""] = item.object?.split("/") ?? []
    const owner = { installation, kind, namespace, name, instanceId: "", id: item.owner }
    const { ledger, events, isFollowing } = ledgerOf(item)
    let wasSeen = false
    const resource: CloudResource = {
      ...item.resource,
      purpose: item.purpose,
      // A duplicate has the same tag, and was not named.
      observe: (claim) =>
        Effect.map(item.resource.observe(claim, item.id), (all) => {
          const found = all.filter(({ id }) => id === item.id)
          wasSeen ||= found.length > 0
          return found
        }),
    }
    const deadline = (yield* Clock.currentTimeMillis) + Duration.toMillis(patience)
    for (let failures = 0; ; ) {
      if (!isFollowing()) yield* check
      const run = yield* Effect.either(cloud.remove(owner, { resources: [resource], result: () => {} }, ledger))
      if (run._tag === "Right") break
      const pause = pauseAfter(run.left, failures)
      if (pause === undefined) return yield* run.left
      if ((yield* Clock.currentTimeMillis) > deadline)
        return yield* new Kept({ message: `gave up after ${Duration.format(patience)}: ${run.left.message}` })
      if (run.left._tag === "CloudError") failures++
      yield* Effect.sleep(pause)
    }
    const retained = events.find(({ reason }) => reason === "CloudResourceRetained")
    if (retained) return yield* new Kept({ message: retained.message })
    // The protocol takes what it can't find for gone, and it would not find one whose marks somebody has edited.
    if (!wasSeen) return yield* new Kept({ message: "it was listed, but is not found where its marks say; list again" })
  })

/** Deletes what `choose` gave, one by one. One that fails holds up only those that it depends on. */
export const remove = <R>(
  survey: Survey,
  chosen: ReadonlyArray<Verdict>,
  options: Options,
  onEach: (removal: Removal) => Effect.Effect<void, never, R>,
): Effect.Effect<ReadonlyArray<Removal>, never, R | Kube | Cloud | Installation> =>
  Effect.suspend(() => {
    let left = survey.stock.items
    return Effect.forEach(chosen, (verdict) =>
      Effect.gen(function* () {
        const { item } = verdict
        const problem = yield* Effect.match(removeOne(item, recheck(item, left, survey, options), options), {
          onFailure: ({ message }) => message,
          onSuccess: () => undefined,
        })
        if (problem === undefined) left = left.filter((other) => other !== item)
        yield* onEach({ verdict, problem })
        return { verdict, problem }
      }),
    )
  })
