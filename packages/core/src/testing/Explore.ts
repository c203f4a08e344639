import { Config, Console, Data, Effect } from "effect"
import { messageOf } from "../kube/Errors.js"
import type { Fault, Injection } from "./Faults.js"
import { endingOf, injectionsOf, sampleOf, storyOf } from "./Injections.js"
import type { Scenario } from "./Scenario.js"
import * as Scene from "./Scene.js"
import { differences, type Snapshot } from "./Snapshot.js"
import * as Trial from "./Trial.js"

export class ExplorationFailed extends Data.TaggedError("ExplorationFailed")<{
  /** What went wrong, the shortest trace, and how to replay it. */
  readonly message: string
  /** As `seed`, or in `INFRA_SEED`, this repeats that one run. */
  readonly seed: string
  /** Undefined when the scenario fails even without a fault. */
  readonly fault: Fault | undefined
}> {}

export interface Exploration {
  /** The side effects of the run without a fault. */
  readonly sideEffects: ReadonlyArray<string>
  /** How many pairs of a side effect and a fault were tried. */
  readonly faultPoints: number
  /** How many runs that took. Fault points that do the same to the world share one. */
  readonly runs: number
}

const depth = Config.withDefault(Config.literal("all", "sample")("INFRA_EXPLORE"), "all")

const seedOf = (base: string, injection: Injection | undefined) =>
  injection ? `${base}:${injection.fault}@${injection.at}` : base

interface Failure {
  readonly injection: Injection | undefined
  readonly problems: ReadonlyArray<string>
  readonly trace: ReadonlyArray<string>
}

const clipped = (lines: ReadonlyArray<string>, most: number) =>
  lines.length > most ? [...lines.slice(0, most), `... and ${lines.length - most} more`] : lines

const failed = (name: string, base: string, { injection, problems, trace }: Failure, summary: string) => {
  const seed = seedOf(base, injection)
  const lines = [
    `"${name}" ${summary}`,
    ...clipped(problems, 10).map((problem) => `  ${problem}`),
    "The shortest trace:",
    ...clipped(trace, 120),
    `Replay it with INFRA_SEED=${seed}`,
  ]
  return new ExplorationFailed({ message: lines.join("\n"), seed, fault: injection?.fault })
}

/** The scene that runs can start from: one whose copy, without a fault, ends as `expected` did. Otherwise none. */
const sceneOf = <R>(scenario: Scenario<R>, plan: Pick<Trial.Plan, "seed" | "quiet">, expected: Trial.Result) =>
  Effect.gen(function* () {
    if (!scenario.given || scenario.replayGiven) return undefined
    const scene = yield* Scene.record(scenario, plan.seed)
    const { snapshot, problems } = yield* Trial.run(scenario, { ...plan, ending: "kept", scene })
    const [problem] = [...problems, ...differences(expected.snapshot, snapshot)]
    return problem ? yield* new Scene.NotCopyable({ message: `from a copy, ${problem}` }) : scene
  }).pipe(
    Effect.catchAll((error) =>
      Effect.as(Console.log(`${scenario.name}: replays \`given\` in each run: ${messageOf(error)}`), undefined),
    ),
  )

const withoutFault = <R>(scenario: Scenario<R>, plan: Trial.Plan) =>
  Effect.filterOrFail(
    Trial.run(scenario, plan),
    ({ problems }) => problems.length === 0,
    (result) => {
      const when = plan.ending === "kept" ? "without any fault" : `when its subject is ${plan.ending} afterwards`
      return failed(scenario.name, plan.seed, { ...result, injection: undefined }, `fails ${when}:`)
    },
  )

/** The run that those with a fault must end like. Leaving out the controllers beyond the focus must not show in it. */
const referenceOf = <R>(scenario: Scenario<R>, plan: Trial.Plan) =>
  Effect.gen(function* () {
    const whole = yield* withoutFault(scenario, plan)
    const { focus } = scenario
    if (!focus) return whole
    const focused = yield* Trial.run(scenario, { ...plan, focused: true })
    const problems = [
      ...whole.points
        .filter(({ by }) => by !== undefined && !focus.some(({ name }) => name === by))
        .map(({ by, label }) => `${by} takes part: ${label}`),
      ...focused.problems,
      ...differences(whole.snapshot, focused.snapshot),
    ]
    if (problems.length === 0) return focused
    const summary = `needs more controllers in its focus${plan.ending === "kept" ? "" : ` when its subject is ${plan.ending}`}:`
    return yield* failed(scenario.name, plan.seed, { injection: undefined, problems, trace: whole.trace }, summary)
  })

/**
 * Runs a scenario without a fault, and then again for each fault at each of its side effects. Every run must reach the
 * same end state, with nothing duplicated or left over, and a new process must then find nothing to write.
 */
export const explore = <R = never>(
  scenario: Scenario<R> & {
    /** Decides the order of fibers and all jitter. Default: `INFRA_SEED`, else `1`. */
    readonly seed?: string | undefined
  },
): Effect.Effect<Exploration, ExplorationFailed> =>
  Effect.gen(function* () {
    const given = scenario.seed ?? (yield* Effect.orDie(Config.withDefault(Config.string("INFRA_SEED"), "1")))
    const [seed = given, replay] = given.split(":")

    const quiet = new Map<string, Snapshot>()
    const scene = yield* sceneOf(
      scenario,
      { seed, quiet },
      yield* withoutFault(scenario, { seed, quiet, ending: "kept" }),
    )
    const reference = yield* Effect.cachedFunction((ending: Trial.Ending) =>
      referenceOf(scenario, { seed, ending, scene, quiet }),
    )

    const { points } = yield* reference("kept")
    const all = injectionsOf(points, scenario.subject !== undefined)
    const isSampled = scenario.seed === undefined && (yield* Effect.orDie(depth)) === "sample"
    const chosen = isSampled ? sampleOf(all, Number.parseInt(seed, 36) || 0) : all
    const injections = replay ? all.filter((injection) => seedOf(seed, injection) === given) : chosen
    // A seed from the environment is meant for one scenario, and reaches all.
    if (injections.length === 0 && replay && scenario.seed === undefined) {
      yield* Console.log(`${scenario.name}: has no fault point ${replay} to replay`)
    } else if (injections.length === 0) {
      const problem = replay ? `it has no fault point ${replay}` : "`when` causes no side effect"
      return yield* failed(
        scenario.name,
        seed,
        { injection: undefined, problems: [problem], trace: [] },
        "has nothing to try:",
      )
    }

    const attempt = (injection: Injection) =>
      Effect.gen(function* () {
        const ending = endingOf(injection.fault)
        const expected = yield* reference(ending)
        const plan = { seed, ending, injection, scene, quiet, focused: true }
        const { snapshot, problems: own, trace } = yield* Trial.run(scenario, plan)
        const problems = [...(snapshot.size > 0 ? differences(expected.snapshot, snapshot) : []), ...own]
        return problems.length > 0 ? [{ injection, problems, trace }] : []
      })
    const runs = new Map<string, ReadonlyArray<Failure>>()
    const failures: Array<Failure> = []
    for (const injection of injections) {
      const story = storyOf(points, injection)
      const found = runs.get(story) ?? (yield* attempt(injection))
      runs.set(story, found)
      failures.push(...found)
    }

    const [shortest] = failures.toSorted((a, b) => a.trace.length - b.trace.length)
    if (shortest) {
      const summary = `fails at ${failures.length} of ${injections.length} fault points. With ${shortest.injection?.fault}:`
      return yield* failed(scenario.name, seed, shortest, summary)
    }
    const share = injections.length < all.length ? ` of ${all.length}` : ""
    const tried = `${injections.length}${share} fault points at ${points.length} side effects`
    yield* Console.log(`${scenario.name}: tried ${tried}, in ${runs.size} runs`)
    return { sideEffects: points.map(({ label }) => label), faultPoints: injections.length, runs: runs.size }
  })
