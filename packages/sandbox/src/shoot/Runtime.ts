/** In place of a container runtime: runs the stand-in for a pod's program inside the supervisor. */

import { appendFileSync } from "node:fs"
import * as path from "node:path"
import { Kube, type KubeError, type StringMap } from "@infra/core/kube"
import type { Controller, Waiting } from "@infra/core/runtime"
import { Deferred, Effect, Exit, type Scope } from "effect"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import type { Container } from "../kubernetes/Containers.js"
import * as Singleton from "../kubernetes/Singleton.js"
import * as Time from "../kubernetes/Time.js"
import { Pod } from "../kubernetes/Workloads.js"
import { Directory, remove } from "../system/Directory.js"
import * as Slots from "../system/Slots.js"
import * as Annotations from "./Annotations.js"
import * as Environment from "./Environment.js"
import * as Mounts from "./Mounts.js"
import { addressOf, type Ending, loopbackOf, type View } from "./PodStatus.js"
import * as Ports from "./Ports.js"
import type { Process, Program } from "./Process.js"
import { unwrap } from "./Wrapper.js"

/** One pod's container, through all its restarts. */
interface Started {
  readonly view: () => View
  /** The lines of this start, or of the one before. */
  readonly log: (previous: boolean) => ReadonlyArray<string>
  readonly signal: (name: "TERM" | "KILL") => Effect.Effect<void>
}

export interface Runtime {
  /** Whether there is a stand-in for the pod's image. */
  readonly knows: (pod: Pod) => boolean
  readonly addressOf: (pod: Pod) => string
  readonly get: (pod: Pod) => Started | undefined
  readonly start: (pod: Pod) => Effect.Effect<void, Waiting | KubeError, Kube>
  /** Forgets the containers of pods that are gone, and kills those that still run. */
  readonly sweeper: Controller.Controller<Kube>
}

interface Launch<R>
  extends Pick<Process, "pod" | "container" | "address" | "scratch" | "env" | "annotate" | "annotations"> {
  readonly program: Program<R>
  readonly filesOf: (start: number) => Mounts.Files
  /** The file that gets a line for each start of a program, and for each end. */
  readonly journal: string
}

/** Changing it wakes the kubelet. */
const changeAnnotation = "sandbox.infra/container-changes"

const partsOf = (image: string) => (image.split("@")[0]?.split("/").at(-1) ?? "").split(":")

const endingOf = (exitCode: number, log: ReadonlyArray<string>, { terminationMessagePolicy }: Container): Ending => {
  const quotesLog = exitCode !== 0 && terminationMessagePolicy === "FallbackToLogsOnError"
  const message = quotesLog ? log.slice(-80).join("").slice(-2048) : undefined
  return { exitCode, reason: exitCode === 0 ? "Completed" : "Error", message }
}

const supervise = <R>({ program, filesOf, journal, ...given }: Launch<R>) =>
  Effect.gen(function* () {
    const { pod, container, address, env, annotate } = given
    const { namespace, name, labels } = pod.metadata
    const { restartPolicy, terminationGracePeriodSeconds: grace = 30 } = pod.spec
    const signals = { TERM: yield* Deferred.make<void>(), KILL: yield* Deferred.make<void>() }
    const words = [...(container.command ?? [program.path]), ...(container.args ?? [])]
    const [command, ...args] = unwrap(
      words.map((word) => Environment.expand(word, env)),
      env,
    )
    const logs: Array<Array<string>> = []
    let view: View = { phase: "Pending", ready: false, state: { waiting: { reason: "ContainerCreating" } } }
    let changes = 0
    const show = (change: Partial<View>, annotations: StringMap = {}) =>
      Effect.suspend(() => {
        view = { ...view, ...change }
        return annotate({ ...annotations, [changeAnnotation]: `${++changes}` })
      })

    const record = (entry: object) => appendFileSync(journal, `${JSON.stringify({ namespace, pod: name, ...entry })}\n`)
    const isSignalled = Effect.zipWith(Deferred.isDone(signals.TERM), Deferred.isDone(signals.KILL), (a, b) => a || b)
    const recordEnd = (exit: Exit.Exit<number>) =>
      Effect.zipWith(Time.now, isSignalled, (endedAt, signalled) =>
        record({ endedAt, exitCode: Exit.getOrElse(exit, () => 137), signalled }),
      )

    const runOnce = Effect.fnUntraced(function* (restartCount: number) {
      const log: Array<string> = []
      const startedAt = yield* Time.now
      logs.push(log)
      if (command !== program.path) {
        return { exitCode: 128, reason: "StartError", message: `The sandbox runs only ${program.path} in this image` }
      }
      record({ startedAt, labels, command, args })
      const own = program.hasAddress ? address : undefined
      const { isReady, ...ports } = Ports.make(container, own, (ready, annotations) => show({ ready }, annotations))
      yield* show({ phase: "Running", ready: isReady(), state: { running: { startedAt } }, restartCount })
      const main = program.main({
        ...given,
        version: partsOf(container.image)[1] ?? "latest",
        args,
        files: filesOf(restartCount),
        print: (text) =>
          Effect.sync(() => {
            for (const line of text.split("\n")) log.push(`${line}\n`)
          }),
        ...ports,
        terminated: signals.TERM,
      })
      const killed = Effect.race(signals.KILL, Effect.zipRight(signals.TERM, Effect.sleep(grace * 1000)))
      const exitCode = yield* Effect.scoped(main).pipe(
        Effect.catchAllDefect((defect) =>
          Effect.as(Effect.logError(`The stand-in for ${command} hit a bug`, defect), 2),
        ),
        Effect.raceFirst(Effect.as(killed, 137)),
        Effect.onExit(recordEnd),
      )
      return { ...endingOf(exitCode, log, container), startedAt, finishedAt: yield* Time.now }
    })

    const signalled = Effect.race(signals.TERM, signals.KILL)
    const keepRunning = Effect.gen(function* () {
      for (let restarts = 0; ; restarts++) {
        const ended = { terminated: yield* runOnce(restarts) }
        const failed = ended.terminated.exitCode !== 0
        const isLast = yield* isSignalled
        if (!isLast && (restartPolicy === "Always" || (restartPolicy === "OnFailure" && failed))) {
          const state = { waiting: { reason: "CrashLoopBackOff" } }
          yield* show({ phase: "Running", ready: false, state, lastState: ended })
          const pause = Effect.sleep(Math.min(500 * 2 ** restarts, 10_000))
          if (yield* Effect.race(Effect.as(pause, true), Effect.as(signalled, false))) continue
        }
        return yield* show({ phase: failed ? "Failed" : "Succeeded", ready: false, state: ended })
      }
    })
    yield* Effect.forkScoped(Effect.interruptible(keepRunning))
    return {
      view: () => view,
      log: (previous) => logs.at(previous && "running" in view.state ? -2 : -1) ?? [],
      signal: (name) => Effect.asVoid(Deferred.succeed(signals[name], undefined)),
    } satisfies Started
  })

/** Only a pod's first container is run. Closing the scope kills them all. */
export const make = <R>(
  server: ApiServer,
  programs: ReadonlyArray<Program<R>>,
): Effect.Effect<Runtime, never, R | Directory | Scope.Scope> =>
  Effect.zipWith(Slots.make<Started, R>(), Directory, (running, { logs }) => {
    const journal = path.join(logs, "containers.jsonl")
    const started = new Set<string>()
    const scratchOf = (uid: string) => path.join(server.directory, "pods", uid)
    const programOf = ({
      spec: {
        containers: [first],
      },
    }: Pod) =>
      first && programs.find(({ image, takes }) => image === partsOf(first.image)[0] && (takes?.(first) ?? true))
    const ipOf = (pod: Pod) => (programOf(pod)?.hasAddress ? loopbackOf(pod) : addressOf(pod))
    return {
      knows: (pod) => programOf(pod) !== undefined,
      addressOf: ipOf,
      get: (pod) => running.get(pod.metadata.uid),
      start: Effect.fnUntraced(function* (pod) {
        const { uid } = pod.metadata
        const [program, container] = [programOf(pod), pod.spec.containers[0]]
        if (!program || !container) return
        const [address, scratch] = [ipOf(pod), scratchOf(uid)]
        const filesOf = yield* Mounts.make(server, pod, container, scratch)
        const env = yield* Environment.of(pod, container, address)
        const launch = { pod, container, address, scratch, program, env, filesOf, journal }
        yield* running.ensure(uid, supervise({ ...launch, ...Annotations.of(server, pod) }))
        started.add(uid)
      }),
      sweeper: Singleton.controller("containers", () =>
        Effect.gen(function* () {
          const known = [...started]
          const present = new Set((yield* (yield* Kube).listMetadata(Pod)).map(({ uid }) => uid))
          for (const uid of known.filter((uid) => !present.has(uid))) {
            yield* Effect.zipRight(running.close(uid), remove(scratchOf(uid)))
            started.delete(uid)
          }
        }),
      ),
    }
  })
