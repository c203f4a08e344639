import { Array as Arrays, Effect, Fiber } from "effect"
import { alternate, percentile, ratiosOf } from "../harness/Samples.js"
import * as Server from "../harness/Server.js"
import type { Suite } from "../harness/Suite.js"
import * as Ceiling from "./Ceiling.js"
import * as Contenders from "./Contenders.js"
import * as Job from "./Job.js"
import { Parent } from "./Parent.js"

const namespace = "default"
const changesPerSecond = 100

interface Size {
  readonly parents: number
  readonly changes: number
}

/** By the server's own count. A watch counts only when it ends, so none is in it. */
const tally = (server: Server.Server) =>
  Effect.map(Server.metricsOf(server), (named) => {
    const asked = named("apiserver_request_total").filter(({ labels }) =>
      ["parents", "configmaps", "events"].includes(labels.resource ?? ""),
    )
    return {
      requests: Server.sum(asked),
      conflicts: Server.sum(asked.filter(({ labels }) => labels.code === "409")),
      cpuSeconds: Server.sum(named("process_cpu_seconds_total")),
    }
  })

/** Changes specs on a fixed schedule, whatever became of earlier changes, and times each from its sending. */
const react = (server: Server.Server, progress: Job.Progress, { parents, changes }: Size) =>
  Effect.gen(function* () {
    const start = performance.now()
    const fibers = yield* Effect.forEach(Arrays.range(0, changes - 1), (index) =>
      Effect.gen(function* () {
        yield* Effect.sleep(Math.max(start + (index * 1000) / changesPerSecond - performance.now(), 0))
        const [name, sentAt] = [Job.nameOf(index), performance.now()]
        const patch = { type: "merge", body: { spec: { message: `Goodbye, ${index}` } } } as const
        return yield* Effect.fork(
          Effect.as(server.kube.api.patch(Parent, { namespace, name }, patch), { name, sentAt }),
        )
      }),
    )
    const sent = yield* Fiber.joinAll(fibers)
    yield* progress.reach(parents + changes)
    const waits = sent.map(({ name, sentAt }) => (progress.doneAt(name, 2) ?? Number.NaN) - sentAt)
    return { reactP50Millis: percentile(waits, 50), reactP99Millis: percentile(waits, 99) }
  })

const withParents = (parents: number) =>
  Effect.gen(function* () {
    const server = yield* Server.start([Parent])
    yield* Job.seed(server, namespace, parents)
    return { server, progress: yield* Job.follow(server, namespace) }
  })

/** One contender's turn, on a server of its own: from the start of its process to all Ready, and then the changes. */
const turn = (contender: Contenders.Contender, size: Size) =>
  Effect.gen(function* () {
    const { server, progress } = yield* withParents(size.parents)
    const before = yield* tally(server)
    const child = yield* Contenders.start(contender, server, namespace)
    yield* Effect.raceFirst(progress.reach(size.parents), child.death)
    const seconds = [...progress.times.values()].map((time) => (time - child.startedAt) / 1000)
    // Retries that trail the last status are part of the cost.
    yield* Effect.sleep("1 second")
    const [after, cpuSeconds, reconciles] = [yield* tally(server), child.cpuSeconds(), yield* child.reconciles]
    const converged = {
      seconds: percentile(seconds, 100),
      firstReadySeconds: percentile(seconds, 0),
      requests: after.requests - before.requests,
      conflicts: after.conflicts - before.conflicts,
      reconciles,
      cpuSeconds,
      cpuMillisPerReconcile: (1000 * cpuSeconds) / reconciles,
      serverCpuSeconds: after.cpuSeconds - before.cpuSeconds,
      residentMB: child.residentBytes() / 1e6,
    }
    // No ratio asks how client-node reacts, and it cannot keep up with the rate.
    const reacted = contender === Contenders.clientNode ? {} : yield* react(server, progress, size)
    yield* Job.verify(server, namespace, size.parents)
    return { ...converged, ...reacted } as Record<string, number>
  }).pipe(Effect.scoped)

const ceiling = { name: "ceiling" }

const bareTurn = ({ parents }: Size) =>
  Effect.gen(function* () {
    const { server } = yield* withParents(parents)
    const seconds = yield* Ceiling.secondsFor(server, namespace)
    yield* Job.verify(server, namespace, parents)
    return { seconds, writesPerSecond: (3 * parents) / seconds } as Record<string, number>
  }).pipe(Effect.scoped)

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const size = quick ? { parents: 500, changes: 200 } : { parents: 5000, changes: 1500 }
    const all = [Contenders.ours, ...(yield* Contenders.controllerRuntime), Contenders.clientNode, ceiling]
    const results = yield* alternate(all, runs, (contender) =>
      "program" in contender ? turn(contender, size) : bareTurn(size),
    )
    const { ours, controllerRuntime, clientNode } = results
    const conflicts = ours?.conflicts?.max
    return {
      ratios: ratiosOf({
        converge: [controllerRuntime?.seconds, ours?.seconds],
        requests: [controllerRuntime?.requests, ours?.requests],
        react: [controllerRuntime?.reactP99Millis, ours?.reactP99Millis],
        convergeNode: [clientNode?.seconds, ours?.seconds],
      }),
      figures: { ...size, workers: Contenders.workers, ...results },
      misses: conflicts ? [`${conflicts} of our requests got a 409`] : [],
    }
  })
