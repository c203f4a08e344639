/** Carries operations out, through the API server and its webhooks. */

import { type KubeError, Secret, secretData } from "@infra/core"
import { Array as Arrays, Clock, type Duration, Effect, Random, Schedule } from "effect"
import { attempt, SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { History } from "./History.js"
import * as Manifests from "./Manifests.js"
import { cloudOf, clouds, namespace, type Operation } from "./Manifests.js"
import * as Moves from "./Moves.js"
import { Stage } from "./Stage.js"
import * as World from "./World.js"

type Task<A = void> = Effect.Effect<A, SandboxError, Stage>

/** One key for each cell of the report's table. */
export const keyOf = ({ verb, kind }: Pick<Operation, "verb" | "kind">): string => `${verb} ${kind}`

const send = ({ verb, kind, name, body = {} }: Operation) =>
  Effect.gen(function* () {
    const { sandbox, kube } = yield* Stage
    const resource = World.kinds[kind]
    const ref = resource.scope === "Cluster" ? { name } : { name, namespace }
    if (verb === "delete") return void (yield* kube.api.delete(resource, ref, undefined))
    if (verb === "edit") return void (yield* kube.api.patch(resource, ref, { type: "merge", body }))
    if (kind === "Import") {
      yield* attempt("provide files", () => sandbox.cloud.provide(Manifests.sourceOf(name), Manifests.filesOf(name)))
    }
    yield* kube.api.create(resource, ref, { apiVersion: "cloud.pingcap.com/v1", kind, metadata: ref, ...body })
  })

const perform = (operation: Operation): Effect.Effect<void, KubeError | SandboxError, Stage> =>
  Effect.flatMap(Stage, ({ tally, note }) => {
    const what = `${keyOf(operation)} ${operation.name} ${JSON.stringify(operation.body ?? {})}`
    return send(operation).pipe(
      Effect.tapError((error) => {
        tally.add(error._tag === "ApiError" && error.code < 500 ? "refused" : "unanswered")
        return note(`could not ${what}: ${error.message}`)
      }),
      Effect.flatMap(() => {
        for (const key of [keyOf(operation), cloudOf(operation.name)]) tally.add(key)
        return note(what)
      }),
    )
  })

/** Tries until it has been done, which an attempt without an answer may have. */
export const insist = (operations: ReadonlyArray<Operation>): Task =>
  Effect.forEach(
    operations,
    (operation) =>
      perform(operation).pipe(
        Effect.catchIf(
          (error) =>
            error._tag === "ApiError" && error.reason === (operation.verb === "create" ? "AlreadyExists" : "NotFound"),
          () => Effect.void,
        ),
        Effect.retry({ schedule: Schedule.spaced("1 second"), times: 120 }),
        Effect.mapError(({ message }) => new SandboxError({ message: `cannot ${keyOf(operation)}: ${message}` })),
      ),
    { discard: true },
  )

/** The Secrets that the platform and the Imports name. */
export const provideSecrets: Effect.Effect<void, KubeError | SandboxError, Stage> = Effect.gen(function* () {
  const { sandbox, kube } = yield* Stage
  const store = (name: string, entries: Readonly<Record<string, string>>) =>
    kube.create(Secret, { metadata: { namespace, name }, data: secretData(entries) })
  yield* store(Manifests.gardenerSecret.name, Manifests.gardenerSecret.stringData)
  for (const cloud of clouds) {
    const entries = yield* attempt("make a bucket", () => sandbox.cloud.provide(Manifests.offers[cloud].exports, {}))
    yield* store(Manifests.exportsSecretOf(cloud), entries)
  }
})

/** Of the kinds of operation that are possible, each is as likely as its weight. */
const weightOf = ({ verb, kind }: Operation): number => {
  const isJob = World.jobKinds.some((job) => job === kind)
  if (verb === "create") return isJob ? 6 : 3
  if (verb === "edit") return kind === "Cluster" ? 12 : 1
  // The deletion of a platform or a Network takes along all that stands on it.
  return isJob ? 3 : ["Account", "ProviderType", "Provider", "Network"].includes(kind) ? 0.5 : 1.5
}

/** With more objects than this in flux, the next operation waits, so that a slow machine is not buried. */
const inFlux = 5
const longestWaitMillis = 5_000

/** The share of choices that may fall on an object in mid-change. With many more, no job would get to its end. */
const impatience = 0.3

export class Tenant {
  readonly history = new History()

  readonly look: Effect.Effect<World.World, KubeError, Stage> = Effect.tap(World.read, (world) =>
    this.history.observe(world),
  )

  /** Does random things, to objects at rest and in mid-change alike. */
  roam(isOver: () => boolean): Task {
    return Effect.gen(this, function* () {
      let [serial, last] = [0, 0]
      const step = Effect.gen(this, function* () {
        const [world, now] = [yield* this.look, yield* Clock.currentTimeMillis]
        yield* this.tidy(world)
        const busy = World.thingsOf(world).filter((thing) => !World.isSettled(thing))
        if (busy.length > inFlux && now < last + longestWaitMillis) return
        last = now
        yield* perform(yield* this.choose(world, ++serial))
      })
      while (!isOver()) yield* Effect.zipRight(Effect.ignore(step), Effect.sleep("1 second"))
    })
  }

  /** Looks each second until `problems` finds none, and fails with those that are left at the limit. */
  until(
    what: string,
    limit: Duration.DurationInput,
    problems: (world: World.World) => Effect.Effect<ReadonlyArray<string>, { readonly message: string }, Stage>,
  ): Task {
    let left: ReadonlyArray<string> = ["the control plane did not answer"]
    return this.look.pipe(
      Effect.tap((world) => this.tidy(world)),
      Effect.flatMap(problems),
      Effect.catchAll(({ message }) => Effect.succeed([message])),
      Effect.tap((found) => {
        left = found
      }),
      Effect.repeat({ schedule: Schedule.spaced("1 second"), until: (found) => found.length === 0 }),
      Effect.timeoutFail({
        duration: limit,
        onTimeout: () => new SandboxError({ message: [what, ...left].join("\n  ") }),
      }),
      Effect.asVoid,
    )
  }

  /** Deletes these in a random order, without waiting for any. */
  removeAll(things: ReadonlyArray<World.Thing>): Task {
    const staying = things.filter(({ object }) => World.isStaying(object))
    return Effect.flatMap(Random.shuffle(staying), (order) =>
      insist([...order].map(({ kind, name }) => Manifests.remove(kind, name))),
    )
  }

  private tidy(world: World.World): Task {
    const removals = World.straysOf(world).map(({ kind, name }) => Manifests.remove(kind, name))
    return Effect.ignore(Effect.forEach([...removals, ...Moves.resumptions(world)], perform))
  }

  private choose(world: World.World, serial: number) {
    return Effect.gen(this, function* () {
      const { tally } = yield* Stage
      const spared =
        (yield* Random.next) < impatience ? [] : World.thingsOf(world).filter((one) => !World.isSettled(one))
      const possible = Moves.possible(world, this.history, serial).filter(
        (operation) => !spared.some(({ kind, name }) => kind === operation.kind && name === operation.name),
      )
      const groups = Object.entries(Arrays.groupBy(possible, keyOf))
      // What has been done least is favoured, so that a slow run too gets to everything.
      const weights = groups.map(([key, [first]]) => weightOf(first) * (1 + 8 / (1 + tally.of(key)) ** 2))
      let draw = yield* Random.nextRange(
        0,
        weights.reduce((sum, weight) => sum + weight, 0),
      )
      const index = weights.findIndex((weight) => {
        draw -= weight
        return draw < 0
      })
      return yield* Random.choice(groups[index]?.[1] ?? [])
    })
  }
}
