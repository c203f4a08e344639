/** What a host holds at rest, and whether that grows from one round of the same work to the next. */

import { readdirSync, readlinkSync } from "node:fs"
import { Effect, Option } from "effect"
import { attempt, type SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import * as Http from "../../packages/sandbox/src/system/Http.js"
import type { Host } from "./Hosts.js"

/**
 * The growth in one round that counts as a leak. The heap also holds compiled code, of which V8 is still making more.
 * The clouds take turns, so one socket or fiber for each round on one of them is half of one a round.
 */
export const limits = { heapMiB: 2, residentMiB: 8, sockets: 0.5, fibers: 0.5 } as const
type Measure = keyof typeof limits
export const measures = Object.keys(limits) as ReadonlyArray<Measure>

export type Level = Readonly<Record<Measure | "pid", number>>

/** The first round on each cloud loads its SDK and compiles its code. */
export const warmUp = 2

const linkOf = Option.liftThrowable((file: string) => readlinkSync(file))

const socketsOf = (pid: number) =>
  readdirSync(`/proc/${pid}/fd`).filter((fd) =>
    Option.exists(linkOf(`/proc/${pid}/fd/${fd}`), (link) => link.startsWith("socket:")),
  ).length

const sample = (host: Host) =>
  Effect.gen(function* () {
    const page = (path: string) => Effect.map(Http.send(host.metricsUrl + path), ({ body }) => body.toString())
    yield* page("/debug/pprof/heap?gc=1")
    const metrics = yield* page("/metrics")
    const mebibytes = (name: string) => Number(new RegExp(`^${name} (\\S+)$`, "m").exec(metrics)?.[1]) / 2 ** 20
    const pid = (yield* host.pid) ?? 0
    return {
      pid,
      heapMiB: mebibytes("nodejs_heap_size_used_bytes") + mebibytes("nodejs_external_memory_bytes"),
      residentMiB: mebibytes("process_resident_memory_bytes"),
      sockets: yield* attempt(`count the sockets of ${host.name}`, () => socketsOf(pid)),
      fibers: Number(/^fibers: (\d+)$/m.exec(yield* page("/debug/pprof/fibers"))?.[1]),
    }
  })

/** The least of three looks, since a probe or a renewal may be under way during one. */
export const levelOf = (host: Host): Effect.Effect<Level, SandboxError> =>
  Effect.map(Effect.replicateEffect(Effect.delay(sample(host), "700 millis"), 3), (samples) => {
    const least = (key: keyof Level) => Math.min(...samples.map((one) => one[key]))
    return {
      pid: least("pid"),
      heapMiB: least("heapMiB"),
      residentMiB: least("residentMiB"),
      sockets: least("sockets"),
      fibers: least("fibers"),
    }
  })

/** The median of the slopes between all pairs of rounds after the warm-up, which one odd round does not move. */
export const growthOf = (levels: ReadonlyArray<Level>, measure: Measure): number => {
  const values = levels.slice(warmUp - 1).map((level) => level[measure])
  const slopes = values.flatMap((from, i) => values.slice(i + 1).map((to, gap) => (to - from) / (gap + 1)))
  return slopes.sort((a, b) => a - b)[Math.floor(slopes.length / 2)] ?? Number.NaN
}

export const problemsOf = (role: string, levels: ReadonlyArray<Level>): ReadonlyArray<string> =>
  levels.some(({ pid }) => pid !== levels[0]?.pid)
    ? [`the ${role} was replaced during the rounds, in which no fault should do that`]
    : measures
        .filter((measure) => !(growthOf(levels, measure) < limits[measure]))
        .map((measure) => `the ${role}'s ${measure} grew by ${growthOf(levels, measure).toFixed(1)} a round`)
