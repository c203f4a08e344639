import { Array as Arrays } from "effect"
import { samplesOf, sumOf } from "../Exposition.js"

// Request rates, from an API server's own metrics. Nothing here has an effect.

/** Each with the counter that it comes from, and the labels that may name its parts. A flow schema is as near to a caller as those get. */
const breakdowns = {
  resource: ["apiserver_request_total", "resource"],
  caller: ["apiserver_flowcontrol_dispatched_requests_total", "flow_schema"],
  rejected: ["apiserver_flowcontrol_rejected_requests_total", "flow_schema"],
  etcd: ["etcd_requests_total", "resource", "type"],
} as const

type Breakdown = keyof typeof breakdowns

interface Count {
  readonly by: Breakdown
  readonly name: string
  readonly value: number
}

/** One scrape. Behind a load balancer the next may be of another process, which its start tells. */
interface Reading {
  readonly at: number
  readonly process: number
  readonly counts: ReadonlyArray<Count>
}

/** Undefined for a text that is not an API server's. */
export const readingOf = (text: string, at: number): Reading | undefined => {
  const process = sumOf(text, "process_start_time_seconds")
  const counts = Object.entries(breakdowns).flatMap(([by, [metric, ...keys]]) => {
    const samples = samplesOf(text, metric).filter(({ value }) => Number.isFinite(value))
    const parts = Arrays.groupBy(samples, ({ labels }) => keys.map((key) => labels[key]).find(Boolean) ?? "other")
    return Object.entries(parts).map(([name, own]) => ({
      by: by as Breakdown,
      name,
      value: own.reduce((sum, { value }) => sum + value, 0),
    }))
  })
  return process === undefined || counts.length === 0 ? undefined : { at, process, counts }
}

/** What is known of one cluster, by process. */
export type Readings = ReadonlyMap<number, { readonly last: Reading; readonly rates: ReadonlyArray<Count> }>

const staleMillis = 10 * 60_000

export const observe = (before: Readings, reading: Reading | undefined, now: number): Readings => {
  const fresh = new Map([...before].filter(([, { last }]) => last.at > now - staleMillis))
  if (!reading) return fresh
  const { last } = fresh.get(reading.process) ?? {}
  const earlier = new Map(last?.counts.map(({ by, name, value }) => [`${by} ${name}`, value]))
  const rateOf = ({ by, name, value }: Count, seconds: number) => ({
    by,
    name,
    value: Math.max(value - (earlier.get(`${by} ${name}`) ?? 0), 0) / seconds,
  })
  return fresh.set(reading.process, {
    last: reading,
    rates:
      last && reading.at > last.at ? reading.counts.map((count) => rateOf(count, (reading.at - last.at) / 1000)) : [],
  })
}

const shown = 15

/** Each second, over the processes that have been seen twice. Beyond the busiest of each breakdown, the rest is `other`. */
export const ratesOf = (readings: Readings): ReadonlyArray<Count> => {
  const parts = Object.values(
    Arrays.groupBy(
      [...readings.values()].flatMap(({ rates }) => rates),
      ({ by, name }) => `${by} ${name}`,
    ),
  )
  const sums = parts.map((own) => ({ ...own[0], value: own.reduce((sum, { value }) => sum + value, 0) }))
  return Object.values(Arrays.groupBy(sums, ({ by }) => by)).flatMap((all) =>
    all.sort((a, b) => b.value - a.value).map((rate, place) => (place < shown ? rate : { ...rate, name: "other" })),
  )
}
