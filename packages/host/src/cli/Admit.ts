import { Json, type Kube, Namespace, Secret, secretData } from "@infra/core"
import { messageOf } from "@infra/core/internal"
import { Offline } from "@infra/webhooks/internal"
import { Effect, Predicate, Record } from "effect"
import { rulesOf } from "../Admission.js"
import type { Finding } from "./Finding.js"
import { read } from "./manifests/Reader.js"
import { findingOf, type Subject, subjectsOf } from "./manifests/Subjects.js"
import { CommandError, type Output } from "./Output.js"

interface Gathered {
  readonly files: ReadonlyArray<string>
  /** Parents first. */
  readonly subjects: ReadonlyArray<Subject>
  /** Unreadable files, syntax errors, misspelt kinds and duplicates. */
  readonly findings: ReadonlyArray<Finding>
}

/** The objects in what `-f` names. `namespace` is for those that name none. */
export const gather = (
  paths: ReadonlyArray<string>,
  options: { readonly namespace: string; readonly recursive?: boolean | undefined },
): Effect.Effect<Gathered, never, Output> =>
  Effect.map(read(paths, options), ({ files, documents, findings: unread }) => {
    const { subjects, findings } = subjectsOf(documents, options.namespace)
    return { files, subjects, findings: [...unread, ...findings] }
  })

/** What the server adds to the two built-in kinds that ours refer to. */
const builtIn = ({ resource, ref }: Subject, object: Json.JsonObject): Json.JsonObject => {
  const { stringData } = object
  const data = Predicate.isRecord(stringData) ? secretData(Record.filter(stringData, Predicate.isString)) : undefined
  const added =
    (resource === Secret && { stringData: null, data }) ||
    (resource === Namespace && { metadata: { labels: { "kubernetes.io/metadata.name": ref.name } } })
  const merged = added && Json.merge(object, added)
  return Predicate.isRecord(merged) ? merged : object
}

const explained = ({ kind, ref }: Subject) =>
  Effect.mapError((error) => new CommandError({ message: `could not check ${kind}/${ref.name}: ${messageOf(error)}` }))

/**
 * Defaults and validates `object` as the API server and the webhooks would: as a create, or as an update of `stored`.
 * Other people's kinds are not checked.
 */
export const admit = (
  subject: Subject,
  object: Json.JsonObject,
  stored?: Json.JsonObject,
): Effect.Effect<Offline.Outcome, CommandError, Kube> => {
  const rules = rulesOf(subject.resource)
  return rules
    ? explained(subject)(Offline.admit(rules, object, stored))
    : Effect.succeed({ object: builtIn(subject, object), problems: [], warnings: [] })
}

export const admitDeletion = (
  subject: Subject,
  stored: Json.JsonObject,
): Effect.Effect<Omit<Offline.Outcome, "object">, CommandError, Kube> => {
  const rules = rulesOf(subject.resource)
  return rules
    ? explained(subject)(Offline.admitDeletion(rules, stored))
    : Effect.succeed({ problems: [], warnings: [] })
}

/** An outcome's problems and warnings, each with the place of its field. */
export const findingsOf = (
  subject: Subject,
  { problems, warnings }: Omit<Offline.Outcome, "object">,
): ReadonlyArray<Finding> => [
  ...problems.map((issue) => findingOf(subject, "error", issue)),
  ...warnings.map((issue) => findingOf(subject, "warning", issue)),
]
