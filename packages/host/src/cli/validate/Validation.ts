import { type Json, type Kind, Kube, type KubeClient, keyOf, Namespace, type Ref } from "@infra/core"
import { Draft, nearest } from "@infra/core/internal"
import { Offline } from "@infra/webhooks/internal"
import { Array as Arr, Effect, type Scope } from "effect"
import * as Admit from "../Admit.js"
import type { Finding } from "../Finding.js"
import { findingOf, type Subject } from "../manifests/Subjects.js"
import type { CommandError } from "../Output.js"

interface Options {
  /** Whether a reference to something outside the files is an error. */
  readonly strict: boolean
  /** The kinds that are known to be elsewhere. */
  readonly external: ReadonlyArray<string>
}

interface Result {
  /** Ours, with their defaults. */
  readonly objects: ReadonlyArray<Json.JsonObject>
  readonly findings: ReadonlyArray<Finding>
}

interface Target {
  readonly kind: string
  readonly ref: Ref
}

const nameOf = ({ kind, ref }: Target): string => `${kind} ${keyOf(ref)}`

/** Reads that need no cache, and tell what they looked for in vain. */
const noting = (kube: KubeClient, misses: Array<Target>): KubeClient => {
  const get: KubeClient["get"] = (resource, ref) =>
    Effect.tap(kube.live.get(resource, ref), (found) => void (found || misses.push({ kind: resource.kind, ref })))
  const live = { ...kube.live, get }
  return { ...kube, ...live, live }
}

/** What an unresolved fault is about: the object that it names, or else one that the rules looked for on the way. */
const targetsOf = ({ path }: Offline.Issue, subject: Subject, misses: ReadonlyArray<Target>): ReadonlyArray<Target> => {
  const name = path.reduce<unknown>((part, key) => Reflect.get(Object(part), key), subject.value)
  const named = misses.filter(({ ref }) => ref.name === name)
  return Arr.dedupeWith(named.length > 0 ? named : misses, (a, b) => nameOf(a) === nameOf(b))
}

/** Admits the objects in turn to a cluster that holds nothing else. */
export const validate = (
  subjects: ReadonlyArray<Subject>,
  { strict, external }: Options,
): Effect.Effect<Result, CommandError, Scope.Scope> =>
  Effect.gen(function* () {
    const kube = yield* Kube.make(Draft.make())
    const present = new Set(subjects.map(nameOf))
    const objects: Array<Json.JsonObject> = []
    const findings: Array<Finding> = []

    // One that is in the files and was not found is invalid, and has its own errors.
    const unresolved = (subject: Subject, path: Offline.Path, target: Target, effect: string) => {
      if (present.has(nameOf(target)) || external.includes(target.kind)) return
      const peers = subjects.filter(({ kind }) => kind === target.kind).map(({ ref }) => ref)
      const guess = nearest(
        target.ref.name,
        peers.map(({ name }) => name),
      )
      const peer = peers.find(({ name }) => name === guess)
      const message = `${nameOf(target)} is not in the files${strict ? "" : effect}${peer ? `; they have ${keyOf(peer)}` : ""}`
      findings.push(findingOf(subject, strict ? "error" : "warning", { path, message }))
    }

    const store = (resource: Kind.Resource, ref: Ref, object: Json.JsonObject) =>
      // A Secret or Namespace is not ours to judge, and one with faulty metadata is only left out.
      ref.name ? Effect.ignore(kube.api.create(resource, ref, object)) : Effect.void

    for (const subject of subjects) {
      const { resource, ref, ours, value } = subject
      if (!resource || !(ours || resource === Namespace)) continue
      const misses: Array<Target> = []
      const { object, problems, warnings } = yield* Effect.provideService(
        Admit.admit(subject, value),
        Kube,
        noting(kube, misses),
      )
      const [certain, open] = Arr.partition(problems, (issue) => issue.unresolved === true && misses.length > 0)
      for (const finding of Admit.findingsOf(subject, { problems: certain, warnings })) findings.push(finding)
      const gaps = open.flatMap((issue) => targetsOf(issue, subject, misses).map((it) => [issue.path, it] as const))
      // A selector such as NotIn takes a Namespace without labels, so no fault shows that it was missed.
      const home = misses.find(({ kind }) => kind === Namespace.kind)
      if (home && !gaps.some(([, { kind }]) => kind === home.kind)) gaps.push([["metadata", "namespace"], home])
      for (const [path, target] of gaps)
        unresolved(subject, path, target, ", so the rules that need it were not checked")
      if (!object) continue
      for (const to of Offline.referencesOf(resource, object))
        unresolved(subject, to.path, { kind: to.resource.kind, ref: to.ref }, "")
      if (ours) objects.push(object)
      yield* store(resource, ref, object)
    }
    return { objects, findings }
  })
