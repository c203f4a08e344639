import type { Frame, Tick } from "./Stacks.js"

/** A "complete" event of the Trace Event format. Times are in microseconds. */
interface Slice {
  readonly ph: "X"
  readonly pid: number
  readonly tid: number
  readonly name: string
  readonly ts: number
  dur: number
  readonly args: { readonly source: string }
}

const thread = { pid: 1, tid: 1 }

const names = [
  { ph: "M", ...thread, name: "process_name", args: { name: "infra-provider" } },
  { ph: "M", ...thread, name: "thread_name", args: { name: "event loop" } },
]

/** What ran when, as Trace Event JSON for Perfetto. A call lasts as long as samples in a row show it. */
export const traceOf = (ticks: ReadonlyArray<Tick>): string => {
  const slices: Array<Slice> = []
  const open: Array<{ readonly frame: Frame; readonly slice: Slice }> = []
  let now = 0
  for (const { stack, micros } of ticks) {
    const returned = open.findIndex(({ frame }, depth) => frame !== stack[depth])
    if (returned >= 0) open.length = returned
    for (const frame of stack.slice(open.length)) {
      const args = { source: `${frame.file}:${frame.line}` }
      const slice: Slice = { ph: "X", ...thread, name: frame.name, ts: now, dur: 0, args }
      slices.push(slice)
      open.push({ frame, slice })
    }
    for (const { slice } of open) slice.dur += micros
    now += micros
  }
  return JSON.stringify({ traceEvents: [...names, ...slices] })
}
