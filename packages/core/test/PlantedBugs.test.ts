import { randomUUID } from "node:crypto"
import { it } from "@effect/vitest"
import { ConfigMap, Controller, Kube, Rbac, Waiting } from "@infra/core"
import { explore, sideEffect, World } from "@infra/core/testing"
import { Clock, Context, Effect, Layer } from "effect"
import { expect } from "vitest"
import { Gadget } from "./support/KubeContract.js"

// One correct controller, and the same with one classic mistake at a time. Each mistake passes a test without faults.

const Disks = Context.GenericTag("Disks")
const failures = { replyLost: new Error("cut"), throttled: new Error("slow down") }
const state = World.state("disks", () => new Map())

const layer = Layer.effect(
  Disks,
  Effect.map(state, (disks) => {
    const change = (label, make) => sideEffect(label, Effect.sync(make), failures)
    return {
      find: (owner) => Effect.sync(() => [...disks].find(([, disk]) => disk.owner === owner)?.[0]),
      isFormatted: (id) => Effect.sync(() => disks.get(id).formatted),
      create: (owner) =>
        change("create a disk", () => {
          disks.set(disks.size + 1, { owner, formatted: false })
          return disks.size
        }),
      format: (id) => change(`format disk ${id}`, () => Object.assign(disks.get(id), { formatted: true })),
      remove: (id) => change(`delete disk ${id}`, () => disks.delete(id)),
    }
  }),
)

const noteOf = ({ metadata }) => ({ name: metadata.name, namespace: metadata.namespace })

const correct = {
  disk: (disks, { metadata }) =>
    Effect.flatMap(disks.find(metadata.uid), (id) => (id ? Effect.succeed(id) : disks.create(metadata.uid))),
  prepare(disks, gadget) {
    return Effect.tap(this.disk(disks, gadget), (id) => Effect.unlessEffect(disks.format(id), disks.isFormatted(id)))
  },
  report: (id) => Effect.succeed({ seen: id }),
  removeDisk: (disks, id) => disks.remove(id),
  removeNote: (kube, note) => kube.delete(ConfigMap, note),
}

const controllerOf = (steps) =>
  Controller.make(Gadget, {
    permissions: [Rbac.write(ConfigMap)],
    apply: Effect.fnUntraced(function* (gadget, run) {
      const id = yield* steps.prepare(yield* Disks, gadget)
      yield* (yield* Kube).apply(ConfigMap, { metadata: { ...noteOf(gadget), labels: { owner: gadget.metadata.uid } } })
      return yield* steps.report(id, run)
    }),
    cleanup: Effect.fnUntraced(function* (gadget) {
      const [kube, disks] = [yield* Kube, yield* Disks]
      const note = yield* kube.live.get(ConfigMap, noteOf(gadget))
      if (note?.metadata.labels?.owner === gadget.metadata.uid) yield* steps.removeNote(kube, note)
      const id = yield* disks.find(gadget.metadata.uid)
      if (id) yield* steps.removeDisk(disks, id)
    }),
  })

const apply = (world) => world.apply(Gadget, { metadata: { name: "a" }, spec: { size: 1 } })
const holds = (formatted) => () =>
  Effect.map(state, (disks) => expect([...disks.values()].map((disk) => disk.formatted)).toEqual(formatted))
const create = { when: apply, expect: holds([true]) }
const remove = { given: apply, when: (world) => world.delete(Gadget, { name: "a" }), expect: holds([]) }

const exploring = (scenario, mistake = {}, more = {}) =>
  explore({
    ...scenario,
    name: "Gadget",
    seed: "1",
    controllers: [controllerOf({ ...correct, ...mistake })],
    layer,
    subject: { kind: Gadget, name: "a" },
    ...more,
  })

it.live("the correct controller passes", () =>
  Effect.gen(function* () {
    expect((yield* exploring(create)).sideEffects).toEqual([
      "patch Gadget default/a (metadata.finalizers) in the control plane",
      "create a disk",
      "format disk 1",
      "apply ConfigMap default/a in the control plane",
      expect.stringMatching(/^patch Gadget default\/a \(status\./),
    ])
    expect((yield* exploring(remove)).faultPoints).toBe(28)
  }),
)

const bugs = {
  "a create without a look-up": [
    create,
    { disk: (disks, { metadata, status }) => (status.seen ? Effect.succeed(status.seen) : disks.create(metadata.uid)) },
    /left over: disks > [12]/,
  ],
  "a finalizer that is removed before the deletion is confirmed": [
    remove,
    { removeDisk: (disks, id) => Effect.ignore(disks.remove(id)) },
    /With throttled:\n {2}left over: disks > 1/,
  ],
  "a delete by name, without the uid": [
    remove,
    { removeNote: (kube, { metadata }) => kube.api.delete(ConfigMap, metadata, undefined) },
    /With target-replaced:\n {2}somebody else's ConfigMap default\/a was deleted/,
  ],
  '"step one exists, so step two is done"': [
    create,
    {
      prepare: (disks, { metadata }) =>
        Effect.flatMap(disks.find(metadata.uid), (id) =>
          id ? Effect.succeed(id) : Effect.tap(disks.create(metadata.uid), disks.format),
        ),
    },
    /disks > 1 > formatted: expected true, but it is false/,
  ],
  "a status write that loops": [
    create,
    {
      report: (_, run) =>
        Effect.zipRight(
          run.recheck("5 seconds"),
          Effect.map(Clock.currentTimeMillis, (now) => ({ seen: now })),
        ),
    },
    /never come to rest[\s\S]*status\.seen/,
  ],
  "a status that is rewritten on each start": [
    create,
    { report: () => Effect.map(Clock.currentTimeMillis, (now) => ({ phase: `At${Math.floor(now / 60_000)}` })) },
    /a new process that finds the end state still writes/,
  ],
  "a wait that nothing ends": [
    create,
    {
      prepare(disks, gadget) {
        return Effect.mapError(
          correct.prepare(disks, gadget),
          ({ message }) => new Waiting({ reason: "Busy", message }),
        )
      },
    },
    /missing: ConfigMap default\/a/,
  ],
}

for (const [name, [scenario, mistake, finding]] of Object.entries(bugs)) {
  it.live(`exploration catches ${name}, and its seed replays the same trace`, () =>
    Effect.gen(function* () {
      const { message, seed } = yield* Effect.flip(exploring(scenario, mistake))
      expect(message).toMatch(finding)
      const replayed = yield* Effect.flip(exploring(scenario, mistake, { seed }))
      const story = (text) => text.slice(text.indexOf("\n"))
      expect(story(replayed.message)).toBe(story(message))
      expect(message).toContain(`INFRA_SEED=${seed}`)
    }),
  )
}

/** Explores a deletion, and gives how often `given` was done, and in how many runs with a fault. */
const timesGiven = (alsoGiven, more) =>
  Effect.gen(function* () {
    let times = 0
    const given = (world) => Effect.all([Effect.sync(() => times++), apply(world), alsoGiven(world)])
    const { faultPoints, runs } = yield* exploring({ ...remove, given }, {}, more)
    expect(faultPoints).toBe(28)
    return { times, runs }
  })

it.live("runs start from a copy of what `given` left", () =>
  Effect.map(
    timesGiven(() => Effect.void),
    ({ times }) => expect(times).toBe(2),
  ),
)

const uncopyable = {
  "leaves a fiber running": [() => Effect.forkScoped(Effect.never)],
  "leaves a timer pending": [({ simulation }) => Effect.sync(() => simulation.time.after("1 day", () => {}))],
  "attaches a stand-in": [({ simulation }) => Effect.sync(() => simulation.react(simulation.server(), 1, () => {}))],
  "leaves a state that is not data": [() => World.state("a client", () => ({ call: () => {} }))],
  "is asked to be": [() => Effect.void, { replayGiven: true }],
}

for (const [name, [alsoGiven, more]] of Object.entries(uncopyable)) {
  it.live(`\`given\` is done in each run if it ${name}`, () =>
    Effect.map(timesGiven(alsoGiven, more), ({ times, runs }) => expect(times).toBeGreaterThan(runs)),
  )
}

it.live("a stand-in that runs alongside outlives crashes, and does not keep the scene from being copied", () =>
  Effect.gen(function* () {
    let [times, started] = [0, 0]
    const given = (world) =>
      Effect.zipRight(
        Effect.sync(() => times++),
        apply(world),
      )
    const alongside = () =>
      Effect.zipRight(
        Effect.sync(() => started++),
        Effect.forkScoped(Effect.sleep("1 day")),
      )
    const { runs } = yield* exploring({ ...remove, given, alongside })
    // Besides, the first run, the recording, its copy, and one reference for each ending.
    expect([times, started]).toEqual([2, runs + 6])
  }),
)

it.live("fault points share a run only where nothing lies between them", () =>
  Effect.gen(function* () {
    const shared = ({ faultPoints, runs }) => faultPoints - runs
    const between = (step) => ({ disk: (disks, gadget) => Effect.tap(correct.disk(disks, gadget), step) })
    const count = World.state("reads", () => ({ some: false }))
    const read = Effect.map(count, (reads) => Object.assign(reads, { some: true }))
    const withWorld = { layer: Layer.merge(layer, Layer.effect(World, World)), subject: undefined }
    const counts = [
      // A crash after each of five side effects is a crash before the next.
      yield* exploring(create),
      yield* exploring(create, between(Effect.sleep("1 second"))),
      yield* exploring(create, between(read), withWorld),
      // Two pairs of crashes; and the subject is leaving at all three side effects, for each of two faults.
      yield* exploring(remove),
    ]
    expect(counts.map(shared)).toEqual([4, 3, 3, 6])
  }),
)

/** Beside the Gadget's own controller, which is the focus. */
const withOnlooker = (reconcile) => {
  // A deletion that takes no time may be over before the onlooker's turn.
  const own = controllerOf({ ...correct, removeDisk: (disks, id) => Effect.delay(disks.remove(id), "10 millis") })
  const onlooker = Controller.plain(Gadget, { name: "onlooker", permissions: [Rbac.write(ConfigMap)], reconcile })
  return { controllers: [own, onlooker], focus: [own] }
}

it.live.each([false, true])("a focus leaves the other controllers out of `when`, with replayGiven %s", (replayGiven) =>
  Effect.gen(function* () {
    let deletionsSeen = 0
    const more = withOnlooker(({ metadata }) => Effect.sync(() => metadata.deletionTimestamp && deletionsSeen++))
    expect((yield* exploring(remove, {}, { ...more, replayGiven })).faultPoints).toBe(28)
    expect(deletionsSeen).toBeGreaterThan(0)
    expect(deletionsSeen).toBeLessThan(10)
  }),
)

it.live("a focus is refused if a controller outside it takes part", () =>
  Effect.gen(function* () {
    const copy = { metadata: { name: "copy", namespace: "default" } }
    const more = withOnlooker(() => Effect.flatMap(Kube, (kube) => kube.apply(ConfigMap, copy)))
    expect((yield* Effect.flip(exploring(create, {}, more))).message).toMatch(
      /needs more controllers in its focus:\n {2}onlooker takes part: apply ConfigMap default\/copy[\s\S]*\n {2}missing: ConfigMap/,
    )
  }),
)

it.live("exploration catches a list that is trusted when it is stale", () =>
  Effect.gen(function* () {
    const controller = Controller.make(Gadget, {
      permissions: [Rbac.write(ConfigMap)],
      apply: Effect.fnUntraced(function* (_, run) {
        const kube = yield* Kube
        if ((yield* kube.list(ConfigMap)).length > 0) return
        yield* kube.create(ConfigMap, { metadata: { namespace: "default", name: `attempt-${run.failures}` } })
      }),
    })
    const one = (world) => Effect.map(world.list(ConfigMap), (all) => expect(all).toHaveLength(1))
    const failed = yield* Effect.flip(
      explore({
        name: "Stale",
        seed: "1:reply-lost-stale-view@0",
        controllers: [controller],
        when: apply,
        expect: one,
      }),
    )
    expect(failed.message).toMatch(/left over: ConfigMap default\/attempt-1/)
    yield* explore({ name: "Fresh", seed: "1:reply-lost@0", controllers: [controller], when: apply, expect: one })
  }),
)

const machines = World.state("machines", () => new Map())
const withMachines = (options) => ({
  name: "Machines",
  seed: "1",
  layer: Layer.effect(Disks, machines),
  controllers: [Controller.make(Gadget, options)],
  when: apply,
  expect: () => Effect.void,
})
const addMachine = (id) =>
  Effect.flatMap(Disks, (all) =>
    sideEffect(
      "add a machine",
      Effect.sync(() => void all.set(id(), "running")),
      failures,
    ),
  )

it.live("exploration catches duplicates whose ids are random", () =>
  Effect.gen(function* () {
    const once = ({ status }) => Effect.as(status.seen ? Effect.void : addMachine(randomUUID), { seen: 1 })
    expect((yield* Effect.flip(explore(withMachines({ apply: once })))).message).toMatch(
      /left over: machines > <uid of nothing> \(2\)/,
    )
  }),
)

it.live("exploration catches a missing cleanup, although every run leaks alike", () =>
  Effect.gen(function* () {
    const ensure = () => Effect.flatMap(Disks, (all) => (all.has("a") ? Effect.void : addMachine(() => "a")))
    const { message } = yield* Effect.flip(
      explore({ ...withMachines({ apply: ensure }), subject: { kind: Gadget, name: "a" } }),
    )
    expect(message).toContain("outlives its subject: machines > a")
  }),
)
