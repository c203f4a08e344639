import { annotations, Cluster, Controller, type Kind, Kube, Rbac, Secret, Stalled, secretValue } from "@infra/core"
import { Audit, Conventions, millisOf, untracked } from "@infra/core/internal"
import { Effect, Either, Redacted } from "effect"
import { faultsOf, governs } from "./Compliance.js"
import { type Commit, ConfigSource } from "./ConfigSource.js"
import { Git, type Origin } from "./git/Port.js"
import { digestOf, judge, namesOf, type Revision } from "./Revision.js"
import * as Shelf from "./Shelf.js"

type Run = Controller.Run<Omit<ConfigSource, "metadata">, Omit<Kind.DraftOf<typeof ConfigSource>, "metadata">>

const originOf = ({ spec: { repository, branch, secretRef } }: ConfigSource, namespace: string) =>
  Effect.gen(function* () {
    if (!secretRef) return { repository, branch } satisfies Origin
    const secret = yield* (yield* Kube).live.get(Secret, { namespace, name: secretRef.name })
    // A token that was put there from a file ends in a line break.
    const [username = "git", password] = ["username", "password"].map((key) => secretValue(secret, key)?.trim())
    if (password) return { repository, branch, login: { username, password: Redacted.make(password) } } satisfies Origin
    const message = `The Secret ${namespace}/${secretRef.name} does not exist, or has no key password`
    return yield* new Stalled({ reason: "SecretNotFound", message })
  })

const abridged = (names: ReadonlyArray<string>) => ({ count: names.length, names: names.slice(0, 100) })

const audit = ({ metadata: { name } }: ConfigSource, { sha, author }: Commit, affected?: ReadonlyArray<string>) =>
  Audit.record({
    audit: "config",
    object: { kind: ConfigSource.kind, name },
    verdict: affected ? "accepted" : "rejected",
    commit: sha,
    author,
    affected,
  })

/** The audit line comes before the status, so a crash can repeat it and cannot lose it. */
const announce = (source: ConfigSource, run: Run, revision: Revision | undefined) =>
  Effect.gen(function* () {
    if (!revision) return yield* run.report({ commit: undefined, digest: undefined, affected: undefined })
    const [{ commit, affected }, digest] = [revision, digestOf(revision)]
    if (run.status().commit?.sha === commit.sha && run.status().digest === digest) return
    yield* audit(source, commit, affected)
    yield* run.save({ commit, digest, affected: abridged(affected) })
    const message = `Serving ${commit.sha} by ${commit.author}. Clusters affected: ${affected.length}`
    yield* run.event({ type: "Normal", reason: "NewCommit", message })
  })

/** Puts the branch's newest commit in force, or on record as rejected. */
const sync = (source: ConfigSource, run: Run, namespace: string, clusters: ReadonlyArray<Cluster>) =>
  Effect.gen(function* () {
    const { generation = 0 } = source.metadata
    const { last, replace } = yield* Shelf.open(source, namespace)
    yield* announce(source, run, last)

    const [git, origin] = [yield* Git, yield* originOf(source, namespace)]
    const head = yield* git.headOf(origin)
    const { rejected } = run.status()
    if (rejected?.sha === head && rejected.generation === generation) return
    if (last?.commit.sha !== head || last.generation !== generation) {
      const snapshot = yield* git.read(origin, source.spec.path)
      const next = Either.flatMap(judge(source, snapshot, last, clusters), (revision) =>
        Either.map(Shelf.pack(revision), (packed) => ({ revision, packed })),
      )
      if (Either.isLeft(next)) {
        yield* audit(source, snapshot.commit)
        const problem = `${source.spec.path}: ${next.left}`.slice(0, 4000)
        return yield* run.save({ rejected: { ...snapshot.commit, problem, generation } })
      }
      yield* replace(next.right.packed)
      yield* announce(source, run, next.right.revision)
    }
    yield* run.report({ rejected: undefined })
  })

/** Any change to a ConfigSource makes it look at the branch, and that is all that a push does. */
export const make = (namespace: string): Controller.Controller<Kube> =>
  Controller.make(ConfigSource, {
    name: "config-manager",
    permissions: [Rbac.read(Cluster), Rbac.allow(Secret, ["get"]), ...Shelf.permissions],
    timeout: "5 minutes",
    backoff: { first: "1 second", max: "1 minute" },
    skip: (source) => Effect.succeed(Conventions.isAnnotated(source, annotations.suspend)),
    phase: ({ status }, outcome) => (outcome === "Stalled" ? "Failed" : status.commit ? "Normal" : "Creating"),

    apply: Effect.fn("ConfigSource.apply")(function* (source, run) {
      yield* run.recheck(Math.max(millisOf(source.spec.interval), 1000))
      // A Cluster's change is no reason to ask git.
      const clusters = (yield* untracked((yield* Kube).list(Cluster))).filter((cluster) => governs(source, cluster))
      const offenders = clusters.filter((cluster) => faultsOf(source, cluster).length > 0)
      yield* run.report({ nonCompliant: offenders.length > 0 ? abridged(namesOf(offenders)) : undefined })
      yield* sync(source, run, namespace, clusters)

      const { rejected, commit } = run.status()
      if (!rejected) return
      const kept = commit ? `${commit.sha.slice(0, 12)} stays in force` : "nothing is served yet"
      const message = `The commit ${rejected.sha.slice(0, 12)} by ${rejected.author} is rejected, and ${kept}. ${rejected.problem}`
      return yield* new Stalled({ reason: "CommitRejected", message })
    }),
  })
