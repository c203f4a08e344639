import { Clock, Duration, Effect } from "effect"
import type { CloudRecord } from "../api/Fields.js"
import { checkWriteGuard } from "../kube/Api.js"
import type { KubeError } from "../kube/Errors.js"
import type { Run as PlainRun } from "../runtime/Loop.js"
import { Stalled, Waiting } from "../runtime/Outcome.js"
import {
  type Blueprint,
  type Claim,
  type CloudCall,
  CloudError,
  type CloudResource,
  type IdOf,
} from "./CloudResource.js"
import { type Evidence, toEnsure, toRemove } from "./Decision.js"
import { Memory, type Question } from "./Memory.js"
import { nameFor, type Owner } from "./Owner.js"

interface Records {
  readonly cloudResources?: ReadonlyArray<CloudRecord> | undefined
}

/** The run of a controller whose status has `cloudResources`. */
export interface Ledger extends PlainRun {
  readonly status: () => Records
  readonly report: (fields: Records) => Effect.Effect<void>
  readonly save: (fields: Records) => Effect.Effect<void, KubeError>
}

export type ProvisionError = Waiting | Stalled | CloudError | KubeError

/** The one protocol by which cloud resources are made and removed, safe against a crash between any two steps. */
export interface Provision {
  /** Makes the blueprint's resources exist as wanted. Once they do, the cloud is asked again only to check for drift. */
  readonly ensure: <A>(owner: Owner, blueprint: Blueprint<A>, ledger: Ledger) => Effect.Effect<A, ProvisionError>
  /** Removes them in reverse order, and succeeds when a read shows them gone. One that holds data is left. */
  readonly remove: (owner: Owner, blueprint: Blueprint<unknown>, ledger: Ledger) => Effect.Effect<void, ProvisionError>
  /** `remove` for what is merely no longer wanted. It is cheap enough to call on every run. */
  readonly withdraw: Provision["remove"]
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

/** One resource of one owner, during one run. */
class Step {
  readonly claim: Claim

  constructor(
    owner: Owner,
    readonly resource: CloudResource,
    readonly ledger: Ledger,
  ) {
    const { purpose } = resource
    this.claim = { owner, purpose, name: nameFor(owner, purpose), tag: `${owner.id}-${purpose}` }
  }

  get record(): CloudRecord | undefined {
    return this.ledger.status().cloudResources?.find(({ purpose }) => purpose === this.resource.purpose)
  }

  /** The ledger with this resource's record replaced or removed. */
  with(fields: Omit<CloudRecord, "purpose"> | undefined): Records {
    const { purpose } = this.resource
    const others = this.ledger.status().cloudResources?.filter((other) => other.purpose !== purpose) ?? []
    // Sorted, so that the status does not depend on which of two independent things came first.
    const records = [...others, ...(fields ? [{ ...fields, purpose }] : [])].sort((a, b) =>
      a.purpose < b.purpose ? -1 : 1,
    )
    return { cloudResources: records.length > 0 ? records : undefined }
  }

  observe(): CloudCall<Evidence> {
    // The time is taken first: a slow answer says nothing about what showed after it was asked for.
    return Effect.zipWith(
      Clock.currentTimeMillis,
      this.resource.observe(this.claim, this.record?.id),
      (now, found) => ({
        resource: this.resource,
        claim: this.claim,
        record: this.record,
        found,
        now,
      }),
    )
  }

  announce(reason: string, message: string): Effect.Effect<void> {
    return this.ledger.event({ reason: `CloudResource${reason}`, message })
  }
}

const guarded = <A>(change: CloudCall<A>): CloudCall<A> => Effect.zipRight(checkWriteGuard, change)

const nowAsText = Effect.map(Clock.currentTimeMillis, (millis) => new Date(millis).toISOString())

const foreign = ({ resource: { noun }, claim }: Step, id: string) =>
  new Stalled({
    reason: "ForeignResource",
    message: `The ${noun} ${id} lacks this object's owner tag, so it is left alone. Remove it, or if it is ours set that tag to ${claim.tag}`,
    recheck: "2 minutes",
  })

const create = (step: Step, idOf: IdOf) =>
  Effect.gen(function* () {
    const { resource, ledger, record: before } = step
    // On record first, and only if our copy of the object is current: whoever runs next knows to doubt an empty answer.
    yield* ledger.save(step.with({ attemptedAt: yield* nowAsText }))
    const created = yield* Effect.either(guarded(resource.create(step.claim, idOf)))
    const attemptedAt = yield* nowAsText
    if (created._tag === "Left") {
      const { left: error } = created
      const refused = error._tag === "NotLeader" || (error.kind !== "Unavailable" && error.kind !== "Unsettled")
      yield* ledger.report(step.with(refused ? before : { attemptedAt }))
      return yield* error
    }
    yield* ledger.report(step.with({ id: created.right, attemptedAt }))
    yield* step.announce("Created", `Created the ${resource.noun} ${created.right}`)
  })

const ensureOne = (step: Step, idOf: IdOf): Effect.Effect<string, ProvisionError> =>
  Effect.gen(function* () {
    const { noun, purpose } = step.resource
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
      yield* guarded(duplicate.delete)
      yield* step.announce("Deleted", `Deleted the duplicate ${noun} ${duplicate.id}`)
    }
    for (const { description, apply } of yield* kept.updates(idOf)) {
      yield* guarded(apply)
      yield* step.announce("Updated", `The ${noun} ${kept.id}: had to ${description}`)
    }
    return kept.id
  })

const removeOne = (step: Step): Effect.Effect<void, ProvisionError> =>
  Effect.gen(function* () {
    const { resource, ledger } = step
    let decision = toRemove(yield* step.observe())
    if (decision._tag === "Delete") {
      for (const { id, delete: remove } of decision.ours) {
        const deleted = yield* Effect.either(guarded(remove))
        if (deleted._tag === "Left") {
          if (deleted.left._tag !== "CloudError" || deleted.left.kind !== "NotEmpty") return yield* deleted.left
          const message = `The ${resource.noun} ${id} was kept, so delete it when it is not needed: ${deleted.left.message}`
          return yield* ledger.event({ type: "Warning", reason: "CloudResourceRetained", message })
        }
        yield* step.announce("Deleted", `Deleted the ${resource.noun} ${id}`)
        // We saw this one and deleted it, so from now on its absence can be believed.
        if (step.record && (step.record.id ?? id) === id) yield* ledger.report(step.with({ id }))
      }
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
  const patiently = <A>({ claim: { owner, purpose }, resource }: Step, attempt: Effect.Effect<A, ProvisionError>) =>
    Effect.catchIf(
      attempt,
      (error) => error instanceof CloudError && error.kind === "Unsettled",
      ({ message }) =>
        Effect.flatMap(
          memory.failingFor(owner, purpose),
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
        const question = () => ({ purpose, about: [step.record?.id, wanted, [...ids]] })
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
    inspect: (owner, question, ask, run) => explained(memory.recall(owner, () => question, ask, run)),
    forget: (owner) => Effect.sync(() => memory.forget(owner)),
  }
}
