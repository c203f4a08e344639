import { Json, Kind, keyOf, Namespace, type Ref, Secret } from "@infra/core"
import { didYouMean, isSlipFor } from "@infra/core/internal"
import { Offline } from "@infra/webhooks/internal"
import { Either, Predicate, Struct } from "effect"
import { kinds } from "../../Kinds.js"
import { type Finding, placeText } from "../Finding.js"
import type { Document } from "./Documents.js"

/** A document whose kind is known. */
export interface Subject extends Document {
  readonly kind: string
  /** Known for our kinds, Namespaces and Secrets. Their `value` has the namespace that they would be stored in. */
  readonly resource: Kind.Resource | undefined
  readonly ours: boolean
  /** The name is empty if there is none, as with `generateName`. */
  readonly ref: Ref
}

/** Parents first. */
const resources: ReadonlyArray<Kind.Resource> = [Namespace, Secret, ...kinds]

const ourVersions = [...new Set(kinds.map(Kind.apiVersionOf))]
const versionOf = (kind: string) => kinds.filter((it) => it.kind === kind).map(Kind.apiVersionOf)[0]

export const findingOf = (
  { kind, ref, placeOf }: Subject,
  severity: Finding["severity"],
  { path, message }: Offline.Issue,
): Finding => ({
  severity,
  ...placeOf(path),
  object: { kind, ...ref },
  field: Offline.fieldOf(path) || undefined,
  message,
})

/** Other groups have kinds such as Cluster and Backup too, so a kind alone does not show that ours was meant. */
const slipIn = (apiVersion: string, kind: string): readonly [field: string, message: string] | undefined => {
  const [group = "", version] = apiVersion.split("/")
  const home = versionOf(kind)
  const unserved = (meant: string) =>
    ["apiVersion", `${JSON.stringify(apiVersion)} is not served; did you mean ${meant}?`] as const
  if (ourVersions.includes(apiVersion)) {
    if (home)
      return home === apiVersion
        ? undefined
        : ["apiVersion", `${apiVersion} has no kind ${kind}; did you mean ${home}?`]
    const its = kinds.filter((it) => Kind.apiVersionOf(it) === apiVersion).map((it) => it.kind)
    return ["kind", `${apiVersion} has no kind ${kind}${didYouMean(kind, its) || `; it has ${its.join(", ")}`}`]
  }
  const near = ourVersions.find((ours) => isSlipFor(group.trim(), ours.split("/")[0] ?? ""))
  const meant = near ?? (version === undefined ? home : undefined)
  return meant ? unserved(meant) : undefined
}

const identify = (document: Document, fallback: string): Either.Either<Subject, Finding> => {
  const { value, placeOf } = document
  const refuse = (field: string, message: string) =>
    Either.left<Finding>({ severity: "error", ...placeOf([field]), field, message })
  const lacks = (field: string) => refuse(field, value[field] ? "must be text" : "is required, as in every manifest")
  const { apiVersion, kind, metadata: given } = value
  if (!Predicate.isString(apiVersion) || !apiVersion) return lacks("apiVersion")
  if (!Predicate.isString(kind) || !kind) return lacks("kind")
  const slip = slipIn(apiVersion, kind)
  if (slip) return refuse(...slip)

  const resource = resources.find((it) => it.kind === kind && Kind.apiVersionOf(it) === apiVersion)
  const ours = ourVersions.includes(apiVersion)
  if (ours && given && !Predicate.isRecord(given)) return refuse("metadata", "must be a map")
  const metadata = Predicate.isRecord(given) ? given : {}
  const written = metadata.namespace
  const namespace = resource?.scope === "Cluster" ? undefined : (written ?? "") === "" ? fallback : written
  const name = Predicate.isString(metadata.name) ? metadata.name : ""
  return Either.right({
    placeOf,
    value: resource
      ? {
          ...value,
          metadata: namespace === undefined ? Struct.omit(metadata, "namespace") : { ...metadata, namespace },
        }
      : value,
    kind,
    resource,
    ours,
    ref: Predicate.isString(namespace) ? { namespace, name } : { name },
  })
}

/** Each file may bring the Namespace or the Secret that it needs. */
const duplicate = (subject: Subject, first: Subject): ReadonlyArray<Finding> => {
  if (!subject.ours && Json.equals(subject.value, first.value)) return []
  const message = `is a duplicate of the one at ${placeText(first.placeOf([]))}`
  return [findingOf(subject, subject.ours ? "error" : "warning", { path: ["metadata", "name"], message })]
}

/**
 * The documents' objects, each once, parents first and other people's kinds last. `namespace` is for those that name
 * none. Of a Namespace or Secret that is given twice the later counts, as it would when both are applied.
 */
export const subjectsOf = (
  documents: ReadonlyArray<Document>,
  namespace: string,
): { readonly subjects: ReadonlyArray<Subject>; readonly findings: ReadonlyArray<Finding> } => {
  const findings: Array<Finding> = []
  const subjects = new Map<string | number, Subject>()
  for (const [i, document] of documents.entries()) {
    const found = identify(document, namespace)
    if (Either.isLeft(found)) {
      findings.push(found.left)
      continue
    }
    const subject = found.right
    const key = subject.resource && subject.ref.name ? `${subject.kind} ${keyOf(subject.ref)}` : i
    const first = subjects.get(key)
    if (first) findings.push(...duplicate(subject, first))
    if (!first?.ours) subjects.set(key, subject)
  }
  const rankOf = ({ resource }: Subject) => (resource ? resources.indexOf(resource) : resources.length)
  return { subjects: [...subjects.values()].sort((a, b) => rankOf(a) - rankOf(b)), findings }
}
