import { Cause, Effect, Exit, type Layer, type Scope } from "effect"
import { Namespace } from "../kube/Builtin.js"
import { messageOf } from "../kube/Errors.js"
import type { Resource } from "../kube/Kind.js"
import type { Kube } from "../kube/Kube.js"
import { keyOf, type Ref } from "../kube/Meta.js"
import type { Controller } from "../runtime/Controller.js"
import type { Injection } from "./Faults.js"
import { type Point, Simulation } from "./Simulation.js"
import * as Snapshot from "./Snapshot.js"
import { manifestKey, type Opened, open, placed, type SettleOptions, World, type WorldService } from "./World.js"

type Step = (world: WorldService) => Effect.Effect<unknown, unknown, World | Kube | Scope.Scope>

export interface Scenario<R> extends SettleOptions {
  readonly name: string
  readonly controllers: ReadonlyArray<Controller<NoInfer<R> | Kube>>
  /** The controllers' other services. It is built anew for each process. */
  readonly layer?: Layer.Layer<R, unknown, Kube | World> | undefined
  /** Sets the scene, which then settles without any fault. */
  readonly given?: Step | undefined
  /** What the user does. Each side effect that follows is a fault point. */
  readonly when: Step
  /** Checks the end state of each run in which the subject is left alone. */
  readonly expect: Step
  /** Checks it where the subject is deleted. Default: no `World.state` has an entry that it lacked before `when`. */
  readonly expectDeleted?: Step | undefined
  /** Matches the paths, as a failure prints them, of facts that rightly differ between runs. A Secret's values always do. */
  readonly ignore?: RegExp | undefined
  /** The object that the faults `deleted` and `recreated` strike. Without one, they are not tried. */
  readonly subject?: (Ref & { readonly kind: Resource }) | undefined
}

/** What becomes of the subject, whether midway or at leisure afterwards. */
export type Ending = "kept" | "deleted" | "recreated"

export interface Result {
  readonly points: ReadonlyArray<Point>
  readonly snapshot: Snapshot.Snapshot
  readonly problems: ReadonlyArray<string>
  readonly trace: ReadonlyArray<string>
}

/** Deletes the subject as its user would and, for `recreated`, applies it again the moment that it is gone. */
const disturb = (
  { simulation, manifests }: Opened,
  subject: NonNullable<Scenario<never>["subject"]>,
  ending: Ending,
) => {
  const server = simulation.server()
  const { kind } = subject
  const [ref, key] = [placed(kind, subject), manifestKey(kind, subject)]
  const recreate = () => {
    const manifest = manifests.get(key)
    if (!manifest) throw new Error(`The subject ${key} was never applied with world.apply`)
    simulation.note(`(the user applies ${key} again)`)
    server.apply(kind, ref, manifest)
  }
  simulation.note(`(the user deletes ${key})`)
  const lingering = server.find(kind, ref) && server.delete(kind, ref)
  if (ending !== "recreated") return
  if (!lingering) return recreate()
  const stop = server.listen(({ before, after }) => {
    if (after || before?.metadata.uid !== lingering.metadata.uid) return
    stop()
    simulation.time.after(0, recreate)
  })
}

/** Checks that nobody harmed what took a deleted object's name, and then clears it away. */
const dismissStrangers = ({ strangers }: Simulation): ReadonlyArray<string> =>
  strangers.flatMap(({ server, resource, ref, uid }) => {
    const object = server.find(resource, ref)
    const unharmed = object?.metadata.uid === uid
    if (unharmed) server.remove(resource, object)
    const wentWithNamespace = ref.namespace !== undefined && !server.find(Namespace, { name: ref.namespace })
    if (unharmed || wentWithNamespace) return []
    return [`somebody else's ${resource.kind} ${keyOf(ref)} was deleted, because it had the name of ours`]
  })

/** Runs a scenario once, in a world of its own. */
export const run = <R>(
  scenario: Scenario<R>,
  plan: { readonly seed: string; readonly ending: Ending; readonly injection?: Injection | undefined },
): Effect.Effect<Result> =>
  Effect.gen(function* () {
    const { ending, injection } = plan
    const simulation = new Simulation(plan.seed)
    const context = yield* open(simulation)
    const problems: Array<string> = []
    let points: ReadonlyArray<Point> = []
    let snapshot: Snapshot.Snapshot = new Map()

    const story = Effect.gen(function* () {
      const world = (yield* World) as Opened
      const settle = world.settle(scenario)
      const program = yield* world.start<R>(
        scenario.controllers,
        scenario.layer as Layer.Layer<R, unknown, Kube | World>,
      )
      if (scenario.given) yield* Effect.zipRight(scenario.given(world), settle)
      const first = simulation.points.length
      const scene = Snapshot.take(simulation)
      simulation.beginTrace()
      let undisturbed = ending !== "kept"
      const strike = () => {
        if (undisturbed && scenario.subject) disturb(world, scenario.subject, ending)
        undisturbed = false
      }
      simulation.injection = injection && { ...injection, at: first + injection.at, strike }
      yield* Effect.zipRight(scenario.when(world), settle)
      points = simulation.points.slice(first)
      simulation.injection = undefined
      if (undisturbed) yield* Effect.zipRight(Effect.sync(strike), settle)
      if (simulation.strangers.length > 0) {
        problems.push(...dismissStrangers(simulation))
        yield* settle
      }
      snapshot = new Map(
        [...Snapshot.take(simulation)].filter(([path]) => !scenario.ignore || path.search(scenario.ignore) < 0),
      )

      const converged = simulation.points.length
      yield* Effect.zipRight(program.crash, settle)
      const [write] = simulation.points.slice(converged)
      if (write) problems.push(`a new process that finds the end state still writes: ${write.label}`)
      if (ending === "kept") yield* scenario.expect(world)
      if (ending !== "deleted") return
      if (scenario.expectDeleted) yield* scenario.expectDeleted(world)
      else problems.push(...Snapshot.addedToMocks(simulation, scene).map((path) => `outlives its subject: ${path}`))
    })

    const exit = yield* Effect.exit(Effect.provide(story, context))
    if (Exit.isFailure(exit)) problems.push(messageOf(Cause.squash(exit.cause)))
    return { points, snapshot, problems, trace: simulation.trace }
  }).pipe(Effect.scoped)
