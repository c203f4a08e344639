/** Turns V8's call trees into stacks, which is what both output formats are made of. */

import type { HeapProfiler, Profiler, Runtime } from "node:inspector"
import { basename } from "node:path"

export interface Frame {
  readonly name: string
  readonly file: string
  readonly line: number
}

/** Outermost first. Stacks that begin with the same calls share those frames. */
export type Stack = ReadonlyArray<Frame>

export interface Tick {
  /** Empty while the process is idle. */
  readonly stack: Stack
  readonly micros: number
}

const frameOf = ({ functionName, url, lineNumber }: Runtime.CallFrame): Frame => {
  const [file, line] = [url.replace(/^file:\/\//, ""), lineNumber + 1]
  // Viewers merge functions of one name, and most of an Effect program has none.
  return { name: functionName || `anonymous@${basename(file)}:${line}`, file, line }
}

/** Each sample in order, with the time since the one before. */
export const ticksOf = ({ nodes, samples = [], timeDeltas = [] }: Profiler.Profile): ReadonlyArray<Tick> => {
  const byId = new Map(nodes.map((node) => [node.id, node]))
  const stacks = new Map<number, Stack>()
  const visit = (id: number, callers: Stack): void => {
    const node = byId.get(id)
    if (!node || node.callFrame.functionName === "(idle)") return
    const stack = [...callers, frameOf(node.callFrame)]
    stacks.set(id, stack)
    for (const child of node.children ?? []) visit(child, stack)
  }
  for (const id of nodes[0]?.children ?? []) visit(id, [])
  // V8 can deliver two samples out of order.
  return samples.map((id, i) => ({ stack: stacks.get(id) ?? [], micros: Math.max(timeDeltas[i] ?? 0, 0) }))
}

export interface Allocation {
  readonly stack: Stack
  readonly bytes: number
}

export const allocationsOf = ({ head }: HeapProfiler.SamplingHeapProfile): ReadonlyArray<Allocation> => {
  const below = (parent: HeapProfiler.SamplingHeapProfileNode, callers: Stack): Array<Allocation> =>
    parent.children.flatMap((node) => {
      const stack = [...callers, frameOf(node.callFrame)]
      return [...(node.selfSize > 0 ? [{ stack, bytes: node.selfSize }] : []), ...below(node, stack)]
    })
  return below(head, [])
}
