import { Effect, Schedule } from "effect"
import { alternate, ratiosOf } from "../harness/Samples.js"
import * as Server from "../harness/Server.js"
import { BenchError, insist, type Suite, say } from "../harness/Suite.js"
import * as Contenders from "./Contenders.js"
import * as Job from "./Job.js"
import { Parent } from "./Parent.js"

/** Each contender has objects of its own making, so that none caches another's annotations. */
const namespaceOf = ({ name }: Contenders.Contender, objects: number) => `${name.toLowerCase().slice(0, 4)}-${objects}`

const writesOf = (server: Server.Server) =>
  Effect.map(Server.metricsOf(server), (named) =>
    Server.sum(
      named("apiserver_request_total").filter(
        ({ labels: { resource = "", verb = "" } }) =>
          ["parents", "configmaps"].includes(resource) && !["GET", "LIST", "WATCH"].includes(verb),
      ),
    ),
  )

/** Half of the objects are Parents, and half their ConfigMaps. */
const populate = (contender: Contenders.Contender, server: Server.Server, objects: number) =>
  Effect.gen(function* () {
    const namespace = namespaceOf(contender, objects)
    yield* say(`  Storing ${objects} objects for ${contender.name}`)
    yield* Job.createNamespace(server, namespace)
    yield* Job.seed(server, namespace, objects / 2)
    const progress = yield* Job.follow(server, namespace)
    const child = yield* Contenders.start(contender, server, namespace)
    yield* Effect.raceFirst(progress.reach(objects / 2), child.death)
    yield* Job.verify(server, namespace, objects / 2)
  }).pipe(Effect.scoped)

/** Starts a controller on converged objects, and reads its memory a while after it has looked at each. No GC is forced. */
const restart = (contender: Contenders.Contender, server: Server.Server, objects: number) =>
  Effect.gen(function* () {
    const before = yield* writesOf(server)
    const child = yield* Contenders.start(contender, server, namespaceOf(contender, objects))
    yield* child.successes.pipe(
      Effect.filterOrFail(
        (count) => count >= objects / 2,
        (count) => new BenchError({ message: `${contender.name} made only ${count} successful reconciles` }),
      ),
      Effect.retry({ schedule: Schedule.spaced("250 millis"), times: 1200 }),
      Effect.raceFirst(child.death),
    )
    const seconds = (performance.now() - child.startedAt) / 1000
    yield* Effect.sleep("3 seconds")
    const [cpuSeconds, bytes, peak] = [child.cpuSeconds(), child.residentBytes(), child.peakResidentBytes()]
    const writes = (yield* writesOf(server)) - before
    yield* insist(writes === 0, `${contender.name} made ${writes} writes to objects that were up to date`)
    return { seconds, cpuSeconds, bytes, peak }
  }).pipe(Effect.scoped)

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const few = quick ? 500 : 5000
    const many = few * 10
    const contenders = [Contenders.ours, ...(yield* Contenders.controllerRuntime).slice(0, 1)]
    const server = yield* Server.start([Parent])
    for (const contender of contenders) for (const objects of [few, many]) yield* populate(contender, server, objects)
    const results = yield* alternate(contenders, runs, (contender) =>
      Effect.gen(function* () {
        const small = yield* restart(contender, server, few)
        const large = yield* restart(contender, server, many)
        return {
          bytesPerObject: (large.bytes - small.bytes) / (many - few),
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
      figures: { few, many, ...results },
    }
  }).pipe(Effect.scoped)
