import { Effect, Option, Schema } from "effect"
import type { Job, JobStatus } from "../../api/JobStatus.js"
import { annotations } from "../../api/Names.js"
import type { KubeError } from "../../kube/Errors.js"
import { equals } from "../../kube/Json.js"
import type { Resource } from "../../kube/Kind.js"
import type { Subject, Work } from "./Work.js"

// Objects that are restored into a new control plane mostly come without their status. A finished job would then look
// new, so its status is also kept in an annotation. Later releases must read this form.

interface Form<S> {
  readonly kind: Work<Job, JobStatus, unknown, unknown>["kind"]
  readonly status: Schema.Schema<S>
}

interface JobRecord<S> {
  /** The id of the job that it was written for. A copy under another name is another job. */
  readonly owner: string
  /** False for a job that was edited and made again, since a spec cannot be changed in any other way. */
  readonly isOfSpec: boolean
  readonly status: S
}

const textOf = <S>(status: Schema.Schema<S>) =>
  Schema.parseJson(Schema.Struct({ owner: Schema.String, spec: Schema.Unknown, status }))

/** What says what the work is. A Backup's other fields say how long it is kept, or where it has moved. */
const identityOf = ({ kind }: Resource, spec: Job["spec"]) =>
  kind === "Backup" ? { clusterName: spec.clusterName } : spec

export const read = <S>({ kind, status }: Form<S>, job: Job): JobRecord<S> | undefined => {
  const text = job.metadata.annotations?.[annotations.record]
  const record = text === undefined ? undefined : Option.getOrUndefined(Schema.decodeOption(textOf(status))(text))
  if (!record) return undefined
  // Decoding gives it the defaults of fields that came with a later release, as the job itself has got them.
  const recorded = Schema.decodeUnknownOption(Schema.make<Pick<Job, "spec">>(kind.schema.ast))({
    spec: record.spec,
  })
  const isOfSpec = Option.exists(recorded, ({ spec }) => equals(identityOf(kind, spec), identityOf(kind, job.spec)))
  return { owner: record.owner, isOfSpec, status: record.status }
}

export const write = <S extends JobStatus>(
  { kind, status }: Form<S>,
  { job, owner, run }: Subject<Job, S>,
): Effect.Effect<void, KubeError> => {
  const text = Schema.encodeSync(textOf(status))({
    owner: owner.id,
    spec: identityOf(kind, job.spec),
    status: run.status(),
  })
  return text === job.metadata.annotations?.[annotations.record]
    ? Effect.void
    : Effect.asVoid(run.amend({ metadata: { annotations: { [annotations.record]: text } } }))
}
