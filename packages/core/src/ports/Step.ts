import { Clock, Effect } from "effect"
import type { CloudRecord } from "../api/Fields.js"
import type { KubeError, NotLeader } from "../kube/Errors.js"
import type { Run as PlainRun } from "../runtime/Loop.js"
import { Waiting } from "../runtime/Outcome.js"
import { type Claim, type CloudCall, CloudError, type CloudResource, type Operation } from "./CloudResource.js"
import { afterOperation, type Evidence } from "./Decision.js"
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

type Started = NonNullable<CloudRecord["operation"]>

export const nowAsText: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, (millis) =>
  new Date(millis).toISOString(),
)

const awaiting = ({ description, startedAt }: Started, now: number) =>
  new Waiting({
    reason: "CloudOperationRunning",
    message: `Waiting for the cloud to ${description}`,
    recheck: Math.min(Math.max((now - Date.parse(startedAt)) / 2, 500), 10_000),
  })

export const claimOf = (owner: Owner, purpose: string): Claim => ({
  owner,
  purpose,
  name: nameFor(owner, purpose),
  tag: `${owner.id}-${purpose}`,
})

/** One resource of one owner, during one run. */
export class Step {
  private named: Claim | undefined

  constructor(
    readonly owner: Owner,
    readonly resource: CloudResource,
    readonly ledger: Ledger,
  ) {}

  /** Its name is a digest, which a run that remembers the cloud's answer does without. */
  get claim(): Claim {
    this.named ??= claimOf(this.owner, this.resource.purpose)
    return this.named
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
      (now, found) => ({ resource: this.resource, claim: this.claim, record: this.record, found, now }),
    )
  }

  announce(reason: string, message: string): Effect.Effect<void> {
    return this.ledger.event({ reason: `CloudResource${reason}`, message })
  }

  /** Puts an operation on record and ends the run, so that no worker waits for the cloud. */
  follow({ name }: Operation, action: Started["action"], description: string): Effect.Effect<never, Waiting> {
    return Effect.flatMap(nowAsText, (startedAt) => {
      const operation = { name, action, description, startedAt }
      const recorded = this.ledger.report(this.with({ ...this.record, operation }))
      return Effect.zipRight(recorded, awaiting(operation, Date.parse(startedAt)))
    })
  }

  /** Succeeds when no operation is under way. If the one on record has failed, so does this, once, unless it is `moot`. */
  resume(moot: ReadonlyArray<Started["action"]> = []): Effect.Effect<void, Waiting | CloudError | NotLeader> {
    return Effect.gen(this, function* () {
      const { record } = this
      if (!record?.operation) return
      const { name, action, description } = record.operation
      const progress = this.resource.progress ? yield* this.resource.progress(name) : "Forgotten"
      const now = yield* nowAsText
      if (progress === "Running") return yield* awaiting(record.operation, Date.parse(now))
      yield* this.ledger.report(this.with(afterOperation(record, progress, now)))
      if (progress === "Done") yield* this.announce(`${action}d`, `Had the cloud ${description}`)
      if (!(progress instanceof CloudError) || moot.includes(action)) return
      const { kind, message, cause } = progress
      return yield* new CloudError({ kind, message: `Could not ${description}: ${message}`, cause })
    })
  }
}
