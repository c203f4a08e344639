import { Installation, Owner } from "@infra/core"
import { Effect, Random, Schema, type Scope } from "effect"
import { attempt, type SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { say } from "../harness/Suite.js"
import * as Convergence from "./Convergence.js"
import * as Faults from "./Faults.js"
import * as Hosts from "./Hosts.js"
import * as Levels from "./Levels.js"
import * as Manifests from "./Manifests.js"
import * as Report from "./Report.js"
import * as Rounds from "./Rounds.js"
import * as Runs from "./Runs.js"
import { entriesOf, Stage } from "./Stage.js"
import { insist, provideSecrets, Tenant } from "./Tenant.js"
import { describe, kinds, thingsOf } from "./World.js"

interface Plan {
  readonly seed: number
  readonly minutes: number
  readonly rounds: number
}

interface Verdict {
  readonly report: string
  readonly problems: ReadonlyArray<string>
}

/** From this many minutes on, a run has the default lease, and must get to every operation and fault. */
export const fullLength = 10

/** A short run has no time to wait out the default lease. Gaps are the most seconds between two faults. */
const paces = {
  full: { lease: { leaseDuration: 15, renewDeadline: 10, retryPeriod: 2 }, hostGap: 30, cloudGap: 10 },
  short: { lease: { leaseDuration: 5, renewDeadline: 4, retryPeriod: 0.5 }, hostGap: 4, cloudGap: 3 },
}

/** Above the longest backoff, which is five minutes. */
const limit = "8 minutes"

const mains = Manifests.clouds
  .map(Manifests.mainOf)
  .flatMap((name) => [...Manifests.platform(name), Manifests.network(name, name), Manifests.cluster(name, name)])

const storm = (tenant: Tenant, hosts: Hosts.Hosts, { seed, minutes }: Plan, pace: typeof paces.full) =>
  Effect.gen(function* () {
    const end = performance.now() + minutes * 60_000
    const isOver = () => performance.now() > end
    // A call that hangs takes longer to give up on than a short run has.
    const cloudFaults = Faults.cloudFaults.filter((fault) => minutes >= fullLength || fault !== "hang-after")
    const actors = [
      tenant.roam(isOver),
      Faults.strike(hosts, pace.hostGap, isOver),
      Faults.spoilClouds(cloudFaults, pace.cloudGap, isOver),
    ]
    // Each has its own sequence, so that one's pace does not change another's choices.
    yield* Effect.forEach(actors, (actor, index) => Effect.withRandom(actor, Random.make(`${seed}/${index}`)), {
      concurrency: "unbounded",
    })
  })

const jobsOf = (tenant: Tenant) =>
  Effect.forEach(tenant.history.jobs.values(), ({ kind, job }) =>
    Effect.map(Owner.of(kinds[kind], job), ({ id }): Runs.Job => {
      const { result, failure } = job.status
      const wasDisturbed = tenant.history.disturbed.has(job.metadata.uid)
      const lostNodes = tenant.history.upgraded.has(job.metadata.uid)
      return { kind, name: job.metadata.name, owner: id, result, failure, wasDisturbed, lostNodes }
    }),
  ).pipe(Effect.provideService(Installation, { id: "sandbox" }))

const Bug = Schema.Struct({ message: Schema.String, error: Schema.String })

/** What the hosts' own logs and the clouds' guards hold against them. */
const misdeeds = Effect.map(Stage, ({ linesOf }) => [
  ...Hosts.names.flatMap((name) =>
    entriesOf(Bug, linesOf(`${name}.log`)).map(({ message, error }) => `${name}: ${message}: ${error.split("\n")[0]}`),
  ),
  ...linesOf("denials.log").map((line) => `the published permissions refused a call: ${line}`),
])

const countCloudFaults: Effect.Effect<void, SandboxError, Stage> = Effect.gen(function* () {
  const { sandbox, tally } = yield* Stage
  for (const cloud of Manifests.clouds) {
    for (const { fault, mutating } of yield* attempt("read a journal", () => sandbox.cloud.calls(cloud))) {
      if (fault) tally.add(`${cloud} ${fault}`)
      if (fault && mutating) tally.add(`${cloud} ${fault} on a write`)
    }
  }
})

export const run = (plan: Plan): Effect.Effect<Verdict, { readonly message: string }, Stage | Scope.Scope> =>
  Effect.gen(function* () {
    const { tally, note, linesOf } = yield* Stage
    const phase = (line: string) => Effect.zipRight(say(`${Math.round(process.uptime())} s: ${line}`), note(line))
    const isFull = plan.minutes >= fullLength
    const pace = isFull ? paces.full : paces.short
    const [tenant, hosts] = [new Tenant(), yield* Hosts.start(pace.lease)]
    const series: Rounds.Series = { leader: [], standby: [] }
    const converge = tenant.until("not everything converged", limit, (world) =>
      Convergence.differences(world, tenant.history),
    )
    yield* Effect.all([provideSecrets, hosts.roles, insist(mains)])
    // A short storm would be over before the first Cluster could take a job.
    if (!isFull) yield* converge

    yield* phase(`The storm, for ${plan.minutes} min`)
    yield* storm(tenant, hosts, plan, pace)
    yield* countCloudFaults
    // Only the storm counts, or the orderly work that follows would hide what it missed.
    const activity = Report.activityOf(tally, yield* jobsOf(tenant))

    const aftermath = Effect.gen(function* () {
      yield* phase("Waiting for everything to converge")
      yield* converge
      if (plan.rounds > 0) {
        yield* phase(`${plan.rounds} rounds of the same work`)
        yield* Rounds.run(tenant, hosts, { rounds: plan.rounds, limit, series })
      }
      yield* phase("Deleting everything")
      yield* tenant.until("not everything went", limit, (world) =>
        Effect.as(tenant.removeAll(thingsOf(world)), thingsOf(world).map(describe)),
      )
      const growth = plan.rounds > 0 ? Object.entries(series).flatMap((entry) => Levels.problemsOf(...entry)) : []
      return [...(yield* Convergence.leftovers), ...growth]
    })
    const found = yield* Effect.catchAll(aftermath, ({ message }) => Effect.succeed([message]))
    const [jobs, journal] = [yield* jobsOf(tenant), entriesOf(Runs.Entry, linesOf("containers.jsonl"))]
    const problems = [
      ...found,
      ...Runs.problemsOf(jobs, journal),
      ...hosts.crashes,
      ...(yield* misdeeds),
      ...(isFull ? activity.missed : []),
    ]
    const runs = `In all, ${jobs.length} jobs were seen, and the kubelets started ${journal.filter(Runs.isRun).length} runs.`
    const report = [activity.text, runs, Report.levelsOf(series)].join("\n\n")
    return { report, problems: [...new Set(problems)] }
  })
