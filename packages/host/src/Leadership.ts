import { readFile } from "node:fs/promises"
import { Election, type Kube } from "@infra/core"
import { Effect, Fiber, type Scope } from "effect"
import { invalid, type Settings } from "./Config.js"
import type { Flags } from "./Flags.js"
import { variable } from "./Overrides.js"
import type { StartupError } from "./StartupError.js"

type Lead = Election.Election["lead"]

const unopposed: Lead = (work) => work

const defaultName = "infra-provider"

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

/** The pod's namespace, or outside a pod the one that the chart is usually installed in. */
export const ownNamespace: Effect.Effect<string> = Effect.gen(function* () {
  if (!(yield* variable("KUBERNETES_SERVICE_HOST"))) return defaultName
  const read = Effect.tryPromise(() => readFile(podNamespaceFile, "utf8"))
  return (yield* Effect.orElseSucceed(read, () => defaultName)).trim()
})

/** Gives the way to run work as the leader. With no election, the host counts as elected. A role has a Lease of its own. */
export const make = (
  { config }: Flags,
  { leaderElection }: Settings,
  role?: string,
): Effect.Effect<Lead, StartupError, Kube | Scope.Scope> =>
  Effect.gen(function* () {
    if (!leaderElection?.enabled) return unopposed
    const { name: ofHost = defaultName, namespace = yield* ownNamespace } = leaderElection
    const name = role ? `${ofHost}-${role}` : ofHost
    const election = yield* Effect.mapError(Election.make({ ...leaderElection, name, namespace }), ({ message }) =>
      invalid(config, `leaderElection: ${message}`),
    )
    const standing = Effect.logInfo(`Standing for the Lease ${namespace}/${name} as ${election.identity}`)
    const lead: Lead = (work) => Effect.zipRight(standing, election.lead(work))
    return lead
  })

interface Shutdown {
  /** Comes before anything is stopped. */
  readonly first: Effect.Effect<void>
  /** Comes once the work has stopped, and before the lease is released. */
  readonly last: Effect.Effect<void>
}

/**
 * Runs `work` once elected. However that ends, the steps are `first`, the end of the work, `last`, and the release of
 * the lease, which is renewed until then. So work that never stops is never followed by a release.
 */
export const serveTerm = <E, R>(
  lead: Lead,
  work: Effect.Effect<never, E, R>,
  shutdown: Shutdown,
): Effect.Effect<never, E | Election.LeadershipLost, Exclude<R, Scope.Scope>> =>
  Effect.gen(function* () {
    const [first, last] = [yield* Effect.once(shutdown.first), yield* Effect.once(shutdown.last)]
    // The work has a fiber of its own, so that an interruption reaches `first` before it reaches the work.
    const term = Effect.scopedWith((scope) =>
      Effect.flatMap(Effect.forkIn(Effect.scoped(work), scope), (fiber) => Effect.ensuring(Fiber.join(fiber), first)),
    )
    // A standby has no term to end, and takes the same steps.
    return yield* Effect.ensuring(lead(Effect.ensuring(term, last)), Effect.zipRight(first, last))
  })
