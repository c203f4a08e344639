/** Profiles as `go tool pprof` reads them: gzipped protocol buffers. */

import { promisify } from "node:util"
import { gzip } from "node:zlib"
import { Clock, Effect } from "effect"
import * as Format from "pprof-format"
import type { Allocation, Frame, Stack, Tick } from "./Stacks.js"

type Measure = readonly [type: string, unit: string]

interface Content {
  readonly measures: ReadonlyArray<Measure>
  /** Each has a value for each measure. */
  readonly samples: Iterable<readonly [Stack, Array<number>]>
  readonly period: readonly [Measure, number]
  readonly durationNanos?: number
}

const profileOf = ({ measures, samples, period, durationNanos = 0 }: Content, nowMillis: number): Format.Profile => {
  const stringTable = new Format.StringTable()
  const typeOf = ([type, unit]: Measure) => ({ type: stringTable.dedup(type), unit: stringTable.dedup(unit) })
  // V8 tells functions apart and not the lines in them, so each has one location, and the two share an id.
  const functions = new Map<string, { id: number; name: number; filename: number; startLine: number }>()
  const idOf = ({ name, file, line }: Frame): number => {
    const key = `${name} ${file} ${line}`
    const known = functions.get(key)
    if (known) return known.id
    const id = functions.size + 1
    functions.set(key, { id, name: stringTable.dedup(name), filename: stringTable.dedup(file), startLine: line })
    return id
  }
  const sample = [...samples].map(([stack, value]) => ({ locationId: stack.map(idOf).reverse(), value }))
  return new Format.Profile({
    sample,
    sampleType: measures.map(typeOf),
    // Without this, pprof goes looking for a binary to take the names from.
    mapping: [{ id: 1, hasFunctions: true, hasFilenames: true, hasLineNumbers: true }],
    function: [...functions.values()],
    location: [...functions.values()].map(({ id, startLine }) => ({
      id,
      mappingId: 1,
      line: [{ functionId: id, line: startLine }],
    })),
    periodType: typeOf(period[0]),
    period: period[1],
    timeNanos: BigInt(nowMillis) * 1_000_000n,
    durationNanos,
    stringTable,
  })
}

const encode = (content: Content): Effect.Effect<Uint8Array> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    Effect.promise(async () => promisify(gzip)(await profileOf(content, now).encodeAsync())),
  )

export const cpu = (ticks: ReadonlyArray<Tick>, periodMicros: number): Effect.Effect<Uint8Array> => {
  const time: Measure = ["cpu", "nanoseconds"]
  const samples = new Map<Stack, [count: number, nanos: number]>()
  for (const { stack, micros } of ticks) {
    const [count, nanos] = samples.get(stack) ?? [0, 0]
    if (stack.length > 0) samples.set(stack, [count + 1, nanos + micros * 1000])
  }
  return encode({
    measures: [["samples", "count"], time],
    samples,
    period: [time, periodMicros * 1000],
    durationNanos: ticks.reduce((sum, { micros }) => sum + micros * 1000, 0),
  })
}

export const heap = (allocations: ReadonlyArray<Allocation>, periodBytes: number): Effect.Effect<Uint8Array> =>
  encode({
    measures: [["inuse_space", "bytes"]],
    samples: allocations.map(({ stack, bytes }) => [stack, [bytes]]),
    period: [["space", "bytes"], periodBytes],
  })
