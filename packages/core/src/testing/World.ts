import {
  Cause,
  Context,
  Data,
  Duration,
  Effect,
  FiberRef,
  HashSet,
  Layer,
  Logger,
  LogLevel,
  Option,
  Random,
  Schema,
  Scope,
} from "effect"
import { Namespace } from "../kube/Builtin.js"
import { type JsonObject, type MergePatch, merge } from "../kube/Json.js"
import type { Draft, Kind, Resource, Stored } from "../kube/Kind.js"
import { Kube, type KubeClient } from "../kube/Kube.js"
import { keyOf, type Ref } from "../kube/Meta.js"
import type { Controller } from "../runtime/Controller.js"
import { KubeEvent } from "../runtime/Events.js"
import { Status } from "../runtime/Status.js"
import * as MemoryApi from "./MemoryApi.js"
import type { Program as RunningProgram } from "./Program.js"
import * as Program from "./Program.js"
import { Simulation } from "./Simulation.js"
import { statusViolations } from "./StatusRules.js"

/** The controllers never came to rest, hit a defect, or left a status that breaks the conventions. */
export class Unsettled extends Data.TaggedError("Unsettled")<{ readonly message: string }> {}

export interface SettleOptions {
  /** For how long nothing must change. Default: 15 minutes, which outlasts the longest backoff and drift interval. */
  readonly quiet?: Duration.DurationInput | undefined
  /** After how many side effects to give up. Default: 500. */
  readonly maxSideEffects?: number | undefined
}

/** A control plane in memory, on a `TestClock`, and what a user can do to it. A ref's namespace defaults to `default`. */
export interface WorldService {
  /** As `kubectl apply`. It also creates the namespace. No schema is checked, and no webhook is called. */
  readonly apply: <Body, Input>(kind: Kind<Body, Input>, draft: NoInfer<Draft<Input>>) => Effect.Effect<void>
  readonly patch: <Body, Input>(
    kind: Kind<Body, Input>,
    ref: Ref,
    patch: NoInfer<MergePatch<Draft<Input>>>,
  ) => Effect.Effect<void>
  readonly delete: (kind: Resource, ref: Ref) => Effect.Effect<void>
  readonly get: <Body, Input>(kind: Kind<Body, Input>, ref: Ref) => Effect.Effect<Stored<Body> | undefined>
  readonly list: <Body, Input>(kind: Kind<Body, Input>) => Effect.Effect<ReadonlyArray<Stored<Body>>>
  /** Each Event so far, as `<type> <reason> <Kind>/<name>: <message>`. */
  readonly events: Effect.Effect<ReadonlyArray<string>>
  /** Each side effect of the controllers so far, such as `create ConfigMap default/a in the control plane`. */
  readonly sideEffects: Effect.Effect<ReadonlyArray<string>>
  /**
   * Runs controllers as a process, with only the permissions that they declare. `layer` is built anew after each
   * crash, so a mock keeps what must survive in `World.state`.
   */
  readonly start: {
    (controllers: ReadonlyArray<Controller<Kube>>): Effect.Effect<RunningProgram>
    <R>(
      controllers: ReadonlyArray<Controller<NoInfer<R> | Kube>>,
      layer: Layer.Layer<R, unknown, Kube | World>,
    ): Effect.Effect<RunningProgram>
  }
  /** Moves the clock until nothing happens any more, and then checks every status against the conventions. */
  readonly settle: (options?: SettleOptions) => Effect.Effect<void, Unsettled>
}

export class World extends Context.Tag("@infra/core/testing/World")<World, WorldService>() {
  /**
   * A new world, with `Kube` as its control plane. It replaces the clock, the scheduler and the random numbers, so that
   * a test is the same on every run; `TestClock.adjust` moves its time.
   */
  static readonly layer: Layer.Layer<World | Kube> = Layer.scopedContext(
    Effect.suspend(() => open(new Simulation("0"))),
  )

  /**
   * The state of a mock, which outlives crashes and which exploration compares between runs. `create` is called once
   * in each world, and may give JSON, maps and sets.
   */
  static state<S>(name: string, create: () => S): Effect.Effect<S, never, World> {
    return Effect.map(simulationOf, ({ systems }) => {
      if (!systems.has(name)) systems.set(name, create())
      return systems.get(name) as S
    })
  }
}

export const simulationOf: Effect.Effect<Simulation, never, World> = Effect.map(
  World,
  (world) => (world as Opened).simulation,
)

interface Opened extends WorldService {
  readonly simulation: Simulation
}

export const placed = (kind: Resource, { name, namespace = "default" }: Ref): Ref =>
  kind.scope === "Cluster" ? { name } : { name, namespace }

export const manifestKey = (kind: Resource, ref: Ref): string => `${kind.kind} ${keyOf(placed(kind, ref))}`

export const open = (simulation: Simulation): Effect.Effect<Context.Context<World | Kube>, never, Scope.Scope> =>
  Effect.gen(function* () {
    yield* Effect.withClockScoped(simulation.time)
    yield* Effect.withRandomScoped(Random.make(simulation.seed))
    yield* Effect.locallyScoped(FiberRef.currentScheduler, simulation.time.scheduler)
    const kube = yield* Kube.make(MemoryApi.make(simulation.server()))
    return Context.make(Kube, kube).pipe(Context.add(World, worldOf(simulation, kube, yield* Effect.scope)))
  })

const worldOf = (simulation: Simulation, kube: KubeClient, scope: Scope.Scope): Opened => {
  const server = simulation.server()
  const { manifests } = simulation
  const act = (verb: string, kind: Resource, ref: Ref, action: (at: Ref, key: string) => void) =>
    Effect.sync(() => {
      simulation.note(`(the user ${verb} ${manifestKey(kind, ref)})`)
      action(placed(kind, ref), manifestKey(kind, ref))
    })
  // A reconcile's failures show in the status and the trace. Only a defect says nothing there, so it fails the test.
  const logger = Logger.make(({ cause, logLevel }) => {
    if (logLevel === LogLevel.Error && Cause.isDie(cause)) simulation.defects.push(Cause.pretty(cause))
  })

  const world: Opened = {
    simulation,
    apply: (kind, draft) =>
      act("applies", kind, draft.metadata, (ref, key) => {
        const manifest = { ...draft, metadata: { ...draft.metadata, ...ref } }
        if (ref.namespace && !server.find(Namespace, { name: ref.namespace }))
          server.create(Namespace, { metadata: { name: ref.namespace } })
        manifests.set(key, manifest)
        server.apply(kind, ref, manifest)
      }),
    patch: (kind, ref, patch) =>
      act("patches", kind, ref, (at, key) => {
        if (manifests.has(key)) manifests.set(key, merge(manifests.get(key), patch) as JsonObject)
        server.patch(kind, at, patch as JsonObject)
      }),
    delete: (kind, ref) => act("deletes", kind, ref, (at) => server.find(kind, at) && server.delete(kind, at)),
    get: (kind, ref) => Effect.orDie(kube.live.get(kind, placed(kind, ref))),
    list: (kind) => Effect.orDie(kube.live.list(kind)),
    events: Effect.map(Effect.orDie(kube.live.list(KubeEvent)), (events) =>
      events
        .toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
        .map(({ type, reason, regarding, note }) => `${type} ${reason} ${regarding.kind}/${regarding.name}: ${note}`),
    ),
    sideEffects: Effect.sync(() => simulation.points.map(({ label }) => label)),
    start: <R>(controllers: ReadonlyArray<Controller<R | Kube>>, layer?: Layer.Layer<R, unknown, Kube | World>) => {
      const given = (layer ?? Layer.empty) as Layer.Layer<R, unknown, Kube | World>
      return Program.start(simulation, controllers, Layer.provide(given, Layer.succeed(World, world))).pipe(
        Effect.locally(FiberRef.currentLoggers, HashSet.make(logger)),
        Scope.extend(scope),
      )
    },
    settle: (options) => settle(simulation, options),
  }
  return world
}

const decodeStatus = Schema.decodeUnknownOption(Status)

/** Only a status with `observedGeneration` and a Ready condition is taken to follow the conventions. */
const violationsIn = (simulation: Simulation): ReadonlyArray<string> =>
  simulation
    .server()
    .all()
    .flatMap(({ resource, object: { metadata, status } }) => {
      const decoded = Option.getOrUndefined(decodeStatus(status))
      const ready = decoded?.conditions?.find(({ type }) => type === "Ready")
      // An object that its controller has not run on since, such as a suspended one, can't be held to them.
      if (!decoded || ready?.observedGeneration === undefined || ready.observedGeneration < (metadata.generation ?? 0))
        return []
      return statusViolations({ metadata, status: decoded }).map(
        (rule) => `${resource.kind} ${keyOf(metadata)}: ${rule}`,
      )
    })

const settle = (simulation: Simulation, { quiet = "15 minutes", maxSideEffects = 500 }: SettleOptions = {}) =>
  Effect.gen(function* () {
    const began = simulation.now()
    const giveUpAt = began + Duration.toMillis(quiet) * 1000
    simulation.budget = simulation.points.length + maxSideEffects
    const restAt = () => Math.max(simulation.activeAt, began) + Duration.toMillis(quiet)
    yield* simulation.time.runUntil(() => (simulation.exhausted ? 0 : Math.min(restAt(), giveUpAt)))
    const endless = simulation.exhausted || simulation.now() < restAt()
    if (!endless) simulation.budget = Number.POSITIVE_INFINITY
    const last = simulation.points.slice(-3).map(({ label }) => `\n  ${label}`)
    const problems = [
      ...simulation.defects.splice(0),
      ...(endless
        ? [`The controllers never come to rest. Their last side effects:${last.join("")}`]
        : violationsIn(simulation)),
    ]
    if (problems.length > 0) return yield* new Unsettled({ message: [...new Set(problems)].join("\n") })
  })
