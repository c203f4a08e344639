import { Effect, Schedule } from "effect"
import { alternate, ratiosOf } from "../harness/Samples.js"
import * as Server from "../harness/Server.js"
import { BenchError, type Suite, say } from "../harness/Suite.js"
import * as Contenders from "./Contenders.js"
import * as Job from "./Job.js"
import { Parent } from "./Parent.js"

/** Half of the objects are Parents, and half their ConfigMaps. */
interface Population {
  readonly namespace: string
  readonly objects: number
}

const populate = (server: Server.Server, { namespace, objects }: Population) =>
  Effect.gen(function* () {
    yield* say(`  Storing ${objects} objects`)
    yield* Job.createNamespace(server, namespace)
    yield* Job.seed(server, namespace, objects / 2)
    const progress = yield* Job.follow(server, namespace)
    const child = yield* Contenders.start(Contenders.ours, server, namespace)
    yield* Effect.raceFirst(progress.reach(objects / 2), child.death)
    yield* Job.verify(server, namespace, objects / 2)
  }).pipe(Effect.scoped)

/** Starts a controller on converged objects, and reads its memory a while after it has looked at each. No GC is forced. */
const restart = (contender: Contenders.Contender, server: Server.Server, { namespace, objects }: Population) =>
  Effect.gen(function* () {
    const child = yield* Contenders.start(contender, server, namespace)
    yield* child.reconciles.pipe(
      Effect.filterOrFail(
        (count) => count >= objects / 2,
        (count) => new BenchError({ message: `${contender.name} made only ${count} reconciles` }),
      ),
      Effect.retry({ schedule: Schedule.spaced("250 millis"), times: 1200 }),
      Effect.raceFirst(child.death),
    )
    const seconds = (performance.now() - child.startedAt) / 1000
    yield* Effect.sleep("3 seconds")
    return { seconds, cpuSeconds: child.cpuSeconds(), bytes: child.residentBytes(), peak: child.peakResidentBytes() }
  }).pipe(Effect.scoped)

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const few = { namespace: "few", objects: quick ? 500 : 5000 }
    const many = { namespace: "many", objects: few.objects * 10 }
    const contenders = [Contenders.ours, ...(yield* Contenders.controllerRuntime).slice(0, 1)]
    const server = yield* Server.start([Parent])
    for (const population of [few, many]) yield* populate(server, population)
    const results = yield* alternate(contenders, runs, (contender) =>
      Effect.gen(function* () {
        const small = yield* restart(contender, server, few)
        const large = yield* restart(contender, server, many)
        return {
          bytesPerObject: (large.bytes - small.bytes) / (many.objects - few.objects),
          fewResidentMB: small.bytes / 1e6,
          manyResidentMB: large.bytes / 1e6,
          manyPeakMB: large.peak / 1e6,
          manySweptSeconds: large.seconds,
          manyCpuSeconds: large.cpuSeconds,
        }
      }),
    )
    return {
      ratios: ratiosOf({ memory: [results.controllerRuntime?.bytesPerObject, results.ours?.bytesPerObject] }),
      figures: { few: few.objects, many: many.objects, ...results },
    }
  }).pipe(Effect.scoped)
