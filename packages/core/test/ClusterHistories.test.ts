import { Cluster, Controllers } from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { Effect, FastCheck, TestClock } from "effect"
import { expect, test } from "vitest"
import { applyNetwork, examples, withSpec } from "./support/Examples.js"
import {
  after,
  all,
  connection,
  current,
  database,
  everyFeature,
  kinds,
  pools,
  status,
  tidbCluster,
} from "./support/Running.js"

const { array, constantFrom: oneOf, option, record } = FastCheck

const maybe = (arbitrary) => option(arbitrary, { nil: undefined, freq: 2 })
const size = { cpu: oneOf(4, 8), memory: oneOf("16Gi", "32Gi") }
const config = maybe(record({ log: record({ level: oneOf("warn", "error") }) }))

const edits = record({
  pd: record({ replicas: oneOf(3, 5), config }),
  tikv: record({ ...size, replicas: oneOf(3, 4, 6), config }),
  tidb: record({ ...size, replicas: oneOf(1, 3), config }),
  tiflash: maybe(record({ ...size, replicas: oneOf(1, 2) })),
  access: maybe(
    record({
      public: maybe(oneOf(everyFeature.access.public)),
      privateLink: maybe(oneOf(everyFeature.access.privateLink)),
    }),
  ),
  paused: oneOf(false, false, true),
  passwordRevision: oneOf(0, 1, 2),
  growth: oneOf(0, 100),
  upgrade: oneOf(false, false, true),
  /** From before the last edit was seen to long after it was done. */
  wait: oneOf("0 seconds", "3 seconds", "8 seconds", "27 seconds", "50 seconds", "5 minutes"),
  crash: oneOf(false, false, true),
})

/** Volumes and versions only ever go up. */
const specsOf = (history) => {
  let [gibibytes, version] = [200, "v8.5.5"]
  return history.map(({ growth, upgrade, wait, crash, ...spec }) => {
    gibibytes += growth
    if (upgrade) version = "v8.5.7"
    const stores = (nodes) => nodes && { ...nodes, storage: `${gibibytes}Gi`, storageClass: "gp3" }
    return { wait, crash, spec: { ...spec, version, tikv: stores(spec.tikv), tiflash: stores(spec.tiflash) } }
  })
}

const names = (kind, of = () => true) =>
  Effect.map(all(kind), (found) => found.map((one) => [one.metadata.name, of(one)]))

const state = Effect.all({
  status: Effect.map(status, ({ observedGeneration, conditions, cloudResources, clusterId, ...rest }) => ({
    ...rest,
    ready: conditions.map(({ type, status }) => [type, status]),
    resources: cloudResources.map(({ id }) => id).sort(),
  })),
  pools,
  tidb: Effect.map(tidbCluster, ({ spec }) => spec),
  sets: names(kinds.StatefulSet, ({ spec }) => spec),
  claims: names(kinds.Claim, ({ status }) => status),
  services: names(kinds.Service, ({ spec }) => spec),
  cloud: Effect.map(MemoryPorts.cloudResources, (cloud) => new Map(cloud)),
  logsIn: Effect.zipWith(database(), connection("password"), ({ password }, published) => password === published),
})

/** Ready for a generation means that the StatefulSets run just what it says. */
const expectTruthful = Effect.gen(function* () {
  const { metadata, spec, status } = yield* current
  const [ready] = status.conditions ?? []
  if (ready?.status !== "True" || ready.observedGeneration !== metadata.generation) return
  const wanted = ["pd", "tidb", "tiflash", "tikv"].filter((name) => spec[name] && !spec.paused)
  expect(
    yield* names(kinds.StatefulSet, ({ spec, status }) => [
      status.updatedReplicas,
      spec.template.spec.containers[0].image,
    ]),
  ).toEqual(wanted.map((name) => [`db-${name}`, [spec[name].replicas, `pingcap/${name}:${spec.version}`]]))
})

const endOf = (steps) =>
  Effect.gen(function* () {
    const world = yield* World
    const program = yield* world.start(Controllers.all, MemoryPorts.layer)
    const apply = (spec) => world.apply(Cluster, withSpec(examples.cluster, spec))
    yield* after(applyNetwork(world))
    for (const { spec, wait, crash } of steps) {
      yield* Effect.all([apply(spec), TestClock.adjust(wait), expectTruthful, crash ? program.crash : Effect.void])
    }
    yield* after()
    const { spec } = steps.at(-1)
    // A paused Cluster takes its edits when it resumes.
    if (spec.paused) {
      expect([(yield* status).phase, yield* pools]).toEqual(["Paused", []])
      yield* after(apply({ ...spec, paused: false }))
    }
    return yield* Effect.zipRight(expectTruthful, state)
  }).pipe(Effect.scoped, Effect.provide(World.layer), Effect.runPromise)

test("any history of valid specs ends as applying only the last one does", () =>
  FastCheck.assert(
    FastCheck.asyncProperty(array(edits, { minLength: 2, maxLength: 7 }), async (history) => {
      const steps = specsOf(history)
      const direct = await endOf(steps.slice(-1))
      expect(direct).toMatchObject({ logsIn: true, status: { phase: "Normal", ready: [["Ready", "True"]] } })
      expect(await endOf(steps)).toEqual(direct)
    }),
    { seed: Number.parseInt(process.env.INFRA_SEED ?? "1", 10), numRuns: 20, endOnFailure: true },
  ))
