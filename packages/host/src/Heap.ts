import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8"

// What is live in a host is mostly caches, which grow with the fleet. This trades more collecting for less memory.

const sampleMillis = 500
/** Enough samples to see the heap at its fullest, which is just before a collection. */
const window = 16
const toleratedBytes = 24 * 2 ** 20

/** V8 takes underscores for dashes. */
const wasChosen = (flag: string): boolean => process.execArgv.some((given) => given.replaceAll("_", "-").includes(flag))

/** Whether pages of this size have much room that went unused however full they were. */
export const isFragmented = (size: number, used: ReadonlyArray<number>): boolean =>
  size - Math.max(...used) > Math.max(toleratedBytes, size / 12)

/**
 * Runs leave small holes between the cached objects, which V8 neither fills nor closes until they are half of a page.
 * Its thrifty mode closes them, but costs a third more CPU, so it is on only while there are many.
 */
const compactWhenFragmented = (): void => {
  let used: Array<number> = []
  let compacting = false
  setInterval(() => {
    const old = getHeapSpaceStatistics().find(({ space_name }) => space_name === "old_space")
    if (!old) return
    used = [...used.slice(1 - window), old.space_used_size]
    if (compacting === isFragmented(old.space_size, used)) return
    compacting = !compacting
    setFlagsFromString(compacting ? "--optimize-for-size" : "--no-optimize-for-size")
  }, sampleMillis).unref()
}

/** Leaves alone what Node was started with. By itself, V8 lets garbage grow to three times what is live. */
export const limitGrowth = (): void => {
  if (!wasChosen("heap-growing-percent")) setFlagsFromString("--heap-growing-percent=15")
  if (!wasChosen("optimize-for-size")) compactWhenFragmented()
}
