import { Array as Arrays, Duration, Effect } from "effect"
import { checkWriteGuard } from "../kube/Api.js"
import type { KubeError } from "../kube/Errors.js"
import { digest } from "../kube/Json.js"
import type { Run as PlainRun } from "../runtime/Loop.js"
import { Stalled, Waiting } from "../runtime/Outcome.js"
import { type Blueprint, type CloudCall, CloudError, type Found, type IdOf, Operation } from "./CloudResource.js"
import { toEnsure, toRemove } from "./Decision.js"
import { Memory, type Question } from "./Memory.js"
import type { Owner } from "./Owner.js"
import { type Ledger, nowAsText, Step } from "./Step.js"

export { claimOf, type Ledger } from "./Step.js"

export type ProvisionError = Waiting | Stalled | CloudError | KubeError

/** The one protocol by which cloud resources are made and removed, safe against a crash between any two steps. */
export interface Provision {
  /** Makes the blueprint's resources exist as wanted. Once they do, the cloud is asked again only to check for drift. */
  readonly ensure: <A>(owner: Owner, blueprint: Blueprint<A>, ledger: Ledger) => Effect.Effect<A, ProvisionError>
  /** Removes them in reverse order, and succeeds when a read shows them gone. One that holds data is left. */
  readonly remove: (owner: Owner, blueprint: Blueprint<unknown>, ledger: Ledger) => Effect.Effect<void, ProvisionError>
  /** `remove` for what is merely no longer wanted. It is cheap enough to call on every run. */
  readonly withdraw: Provision["remove"]
  /**
   * For a change to the blueprint's last resource that is none of its `updates`. It waits until that resource has no
   * operation under way, and gives the function by which a new one is followed.
   */
  readonly amend: (
    owner: Owner,
    blueprint: Blueprint<unknown>,
    ledger: Ledger,
  ) => Effect.Effect<(operation: Operation, description: string) => Effect.Effect<never, Waiting>, ProvisionError>
  /** Asks the cloud something, and asks again only when the question changes or it is time to check for drift. */
  readonly inspect: <A, E, R>(
    owner: Owner,
    question: Question,
    ask: Effect.Effect<A, E | CloudError, R>,
    run: Pick<PlainRun, "recheck">,
  ) => Effect.Effect<A, E | Waiting | Stalled | CloudError, R>
  /** Drops all that is remembered of an owner that has gone. */
  readonly forget: (owner: Owner) => Effect.Effect<void>
}

/** Turns the refusals that retrying soon can't cure into outcomes. */
export const explain = (error: CloudError): Waiting | Stalled | CloudError => {
  const { kind, message } = error
  if (kind === "Unsettled") return new Waiting({ reason: "CloudSettling", message, recheck: "1 second" })
  if (kind === "InUse" || kind === "NotEmpty")
    return new Waiting({ reason: "CloudResourceInUse", message, recheck: "10 seconds" })
  if (kind === "Unavailable" || kind === "Throttled") return error
  const reason = { Denied: "CloudDenied", Quota: "CloudQuotaExceeded", Invalid: "CloudRefused" }[kind]
  return new Stalled({ reason, message, recheck: "2 minutes" })
}

const guarded = <A>(change: CloudCall<A>): CloudCall<A> => Effect.zipRight(checkWriteGuard, change)

const foreign = ({ resource: { noun }, claim }: Step, id: string) =>
  new Stalled({
    reason: "ForeignResource",
    message: `The ${noun} ${id} lacks this object's owner tag, so it is left alone. Remove it, or if it is ours set that tag to ${claim.tag}`,
    recheck: "2 minutes",
  })

const create = Effect.fnUntraced(function* (step: Step, idOf: IdOf) {
  const { resource, ledger, claim, record: before } = step
  const startedAt = yield* nowAsText
  const token = before?.request ?? digest([claim.tag, startedAt]).slice(0, 32)
  const request = resource.progress && resource.uniqueName ? token : undefined
  // On record first, and only if our copy of the object is current: whoever runs next knows to doubt an empty answer.
  yield* ledger.save(step.with({ attemptedAt: startedAt, request }))
  const created = yield* Effect.either(guarded(resource.create(claim, idOf, token)))
  const attemptedAt = yield* nowAsText
  if (created._tag === "Left") {
    const { left: error } = created
    const kind = error._tag === "CloudError" ? error.kind : undefined
    const doubtful = { attemptedAt, request: kind === "Unavailable" ? request : undefined }
    yield* ledger.report(step.with(kind === "Unavailable" || kind === "Unsettled" ? doubtful : before))
    return yield* error
  }
  const { id, operation } = typeof created.right === "string" ? { id: created.right } : created.right
  yield* ledger.report(step.with({ id, attemptedAt }))
  if (operation) return yield* step.follow(operation, "Create", `create the ${resource.noun} ${id}`)
  yield* step.announce("Created", `Created the ${resource.noun} ${id}`)
})

const ensureOne: (step: Step, idOf: IdOf) => Effect.Effect<string, ProvisionError> = Effect.fnUntraced(
  function* (step, idOf) {
    const { noun, purpose } = step.resource
    yield* step.resume()
    let decision = toEnsure(yield* step.observe())
    if (decision._tag === "Create") {
      yield* create(step, idOf)
      decision = toEnsure(yield* step.observe())
    }
    if (decision._tag === "Foreign") return yield* foreign(step, decision.id)
    if (decision._tag === "Lost") {
      const message = `The ${noun} ${decision.id} is gone, with its data. To go on with an empty one, remove "${purpose}" from status.cloudResources`
      return yield* new Stalled({ reason: "DataLost", message, recheck: "2 minutes" })
    }
    if (decision._tag !== "Keep") {
      const recheck = decision._tag === "Doubt" ? decision.recheckMillis : 0
      return yield* new Waiting({ reason: "CloudSettling", message: `Waiting for the new ${noun} to show`, recheck })
    }
    const { kept, duplicates } = decision
    // What later steps build on must be the one that is kept, whichever of two a later run sees first.
    if (step.record?.id !== kept.id) yield* step.ledger.save(step.with({ ...step.record, id: kept.id }))
    for (const duplicate of duplicates) {
      const started = yield* guarded<unknown>(duplicate.delete)
      if (started instanceof Operation)
        return yield* step.follow(started, "Delete", `delete the duplicate ${noun} ${duplicate.id}`)
      yield* step.announce("Deleted", `Deleted the duplicate ${noun} ${duplicate.id}`)
    }
    for (const { description, apply } of yield* kept.updates(idOf)) {
      const started = yield* guarded(apply)
      if (started instanceof Operation)
        return yield* step.follow(started, "Update", `change the ${noun} ${kept.id}: ${description}`)
      yield* step.announce("Updated", `The ${noun} ${kept.id}: had to ${description}`)
    }
    return kept.id
  },
)

/** Gives false for one that is kept for its data. */
const deleteOne = Effect.fnUntraced(function* (step: Step, { id, delete: remove }: Found) {
  const { resource, ledger } = step
  const deleted = yield* Effect.either(guarded<unknown>(remove))
  if (deleted._tag === "Left") {
    if (deleted.left._tag !== "CloudError" || deleted.left.kind !== "NotEmpty") return yield* deleted.left
    const message = `The ${resource.noun} ${id} was kept, so delete it when it is not needed: ${deleted.left.message}`
    return yield* Effect.as(ledger.event({ type: "Warning", reason: "CloudResourceRetained", message }), false)
  }
  // We saw this one and deleted it, so from now on its absence can be believed.
  if (step.record && (step.record.id ?? id) === id) yield* ledger.report(step.with({ id }))
  if (deleted.right instanceof Operation)
    return yield* step.follow(deleted.right, "Delete", `delete the ${resource.noun} ${id}`)
  return yield* Effect.as(step.announce("Deleted", `Deleted the ${resource.noun} ${id}`), true)
})

const removeOne: (step: Step) => Effect.Effect<void, ProvisionError> = Effect.fnUntraced(function* (step) {
  const { resource, ledger } = step
  yield* step.resume(["Create", "Update"])
  let decision = toRemove(yield* step.observe())
  if (decision._tag === "Delete") {
    for (const found of decision.ours) if (!(yield* deleteOne(step, found))) return
    decision = toRemove(yield* step.observe())
  }
  if (decision._tag === "Foreign") return yield* foreign(step, decision.id)
  if (decision._tag === "Gone") return yield* ledger.report(step.with(undefined))
  return yield* new Waiting({
    reason: "CloudSettling",
    ...(decision._tag === "Doubt"
      ? { message: `Making sure that no ${resource.noun} was created a moment ago`, recheck: decision.recheckMillis }
      : { message: `Waiting for the ${resource.noun} to go`, recheck: "2 seconds" }),
  })
})

export const explained = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | Waiting | Stalled | CloudError, R> =>
  Effect.mapError(effect, (error) => (error instanceof CloudError ? explain(error) : error))

export const make = (driftInterval: Duration.DurationInput): Provision => {
  const memory = new Memory(driftInterval)

  /** "Not yet" is also how a cloud answers a name that will never exist, so it is asked ever less often, and then stalls. */
  const patiently = <A>({ owner, resource }: Step, attempt: Effect.Effect<A, ProvisionError>) =>
    Effect.catchIf(
      attempt,
      (error) => error instanceof CloudError && error.kind === "Unsettled",
      ({ message }) =>
        Effect.flatMap(
          memory.failingFor(owner, resource.purpose),
          (millis): Effect.Effect<never, Waiting | Stalled> =>
            millis > Math.max(Duration.toMillis(resource.consistencyWindow), 60_000)
              ? new Stalled({ reason: "CloudRefused", message, recheck: "2 minutes" })
              : new Waiting({ reason: "CloudSettling", message, recheck: Math.max(millis / 2, 1000) }),
        ),
    )

  const ensure: Provision["ensure"] = (owner, blueprint, ledger) =>
    Effect.gen(function* () {
      const ids = new Map<string, string>()
      const idOf: IdOf = (purpose) => {
        const id = ids.get(purpose)
        if (id === undefined) throw new Error(`A blueprint uses "${purpose}" before it has made it`)
        return id
      }
      for (const resource of blueprint.resources) {
        const { purpose, wanted } = resource
        const step = new Step(owner, resource, ledger)
        const question = () => ({ purpose, about: [step.record?.id, step.record?.operation, wanted, [...ids]] })
        ids.set(purpose, yield* memory.recall(owner, question, patiently(step, ensureOne(step, idOf)), ledger))
      }
      return blueprint.result(idOf)
    }).pipe(explained)

  const remove: Provision["remove"] = (owner, blueprint, ledger) =>
    Effect.forEach(blueprint.resources.toReversed(), (resource) => {
      memory.forget(owner, resource.purpose)
      return removeOne(new Step(owner, resource, ledger))
    }).pipe(Effect.asVoid, explained)

  return {
    ensure,
    remove,
    withdraw: (owner, blueprint, ledger) =>
      Effect.suspend(() => {
        const steps = blueprint.resources.map((resource) => new Step(owner, resource, ledger))
        const removal = remove(owner, blueprint, ledger)
        if (steps.some(({ record }) => record)) return removal
        // A restore may have lost the record, so the cloud is asked all the same, but only as often as for drift.
        const question = { purpose: `no ${steps.map(({ resource }) => resource.purpose)}`, about: null }
        return memory.recall(owner, () => question, removal, ledger)
      }),
    amend: (owner, { resources }, ledger) =>
      Effect.gen(function* () {
        const step = new Step(owner, yield* Effect.orDie(Arrays.last(resources)), ledger)
        yield* explained(step.resume())
        return (operation: Operation, description: string) => step.follow(operation, "Update", description)
      }),
    inspect: (owner, question, ask, run) => explained(memory.recall(owner, () => question, ask, run)),
    forget: (owner) => Effect.sync(() => memory.forget(owner)),
  }
}
