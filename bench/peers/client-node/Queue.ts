/** Holds a key once, never runs it twice at a time, and retries it after a failure. Gives the function that adds one. */
export const queueOf = (workers: number, run: (key: string) => Promise<void>): ((key: string) => void) => {
  const waiting = new Set<string>()
  const running = new Set<string>()
  const failures = new Map<string, number>()

  const add = (key: string) => {
    waiting.add(key)
    dispatch()
  }

  const work = async (key: string) => {
    try {
      await run(key)
      failures.delete(key)
    } catch {
      const earlier = failures.get(key) ?? 0
      failures.set(key, earlier + 1)
      setTimeout(add, 5 * 2 ** earlier, key)
    }
    running.delete(key)
    dispatch()
  }

  const dispatch = () => {
    for (const key of waiting) {
      if (running.size >= workers) return
      if (running.has(key)) continue
      waiting.delete(key)
      running.add(key)
      void work(key)
    }
  }

  return add
}
