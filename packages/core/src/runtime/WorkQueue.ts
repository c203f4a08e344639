import TinyQueue from "tinyqueue"

/** `low` is for work that nobody is waiting on: the initial list, and resyncs. */
export type Priority = "normal" | "low"

export interface Item {
  readonly key: string
  readonly priority: Priority
  /** When the key became, or becomes, ready to run. */
  readonly due: number
}

interface Entry extends Item {
  state: "delayed" | "ready" | "blocked"
}

/** A low key that has waited this long gets every fifth turn, so changes stay fast and nothing starves. */
const ageingMillis = 10_000
const turnsPerAgedKey = 5

/** A first-in, first-out line whose superseded entries are skipped when they reach the front. */
class Lane {
  size = 0
  private entries: Array<Entry> = []
  private head = 0

  constructor(private readonly isCurrent: (entry: Entry) => boolean) {}

  push(entry: Entry): void {
    this.entries.push(entry)
    this.size++
  }

  peek(): Entry | undefined {
    let entry = this.entries[this.head]
    while (entry && !this.isCurrent(entry)) entry = this.entries[++this.head]
    if (this.head > 0 && this.head * 2 >= this.entries.length) {
      this.entries = this.entries.slice(this.head)
      this.head = 0
    }
    return entry
  }
}

/**
 * The keys that are due to be reconciled. A key is held once however often it is added, is never handed out twice
 * at a time, and runs once more if it is added while it runs. The caller supplies the time.
 */
export class WorkQueue {
  private readonly entries = new Map<string, Entry>()
  private readonly running = new Set<string>()
  private readonly isCurrent = (entry: Entry): boolean => this.entries.get(entry.key) === entry
  private readonly lanes = { normal: new Lane(this.isCurrent), low: new Lane(this.isCurrent) }
  private delayed = new TinyQueue<Entry>([], byDue)
  private turnsSinceLow = 0

  constructor(private readonly onReady: () => void = () => {}) {}

  /** Merging with a waiting entry keeps the higher priority, and the earlier time unless that was spent as a low key. */
  add(key: string, priority: Priority, now: number, delay = 0): void {
    const old = this.entries.get(key)
    const earlier = Math.min(now + delay, old?.due ?? Number.POSITIVE_INFINITY)
    const due = old?.priority === "low" && priority === "normal" ? Math.max(earlier, now) : earlier
    // A timer that has not fired is no reason to let a low add jump the line.
    const inherits = old?.priority === "normal" && (old.state !== "delayed" || delay > 0)
    const merged = inherits ? "normal" : priority
    if (old?.due === due && old.priority === merged) return
    this.remove(key)
    const entry: Entry = { key, priority: merged, due, state: "delayed" }
    this.entries.set(key, entry)
    if (due > now) this.delay(entry)
    else this.release(entry, old?.state === "ready")
  }

  take(now: number): Item | undefined {
    for (let next = this.firstDelayed(); next && next.due <= now; next = this.firstDelayed()) this.release(next, false)
    const [normal, low] = [this.lanes.normal.peek(), this.lanes.low.peek()]
    const aged = low && now - low.due >= ageingMillis && this.turnsSinceLow >= turnsPerAgedKey - 1
    const entry = aged ? low : (normal ?? low)
    if (!entry) return undefined
    this.turnsSinceLow = entry === low ? 0 : this.turnsSinceLow + 1
    this.remove(entry.key)
    this.running.add(entry.key)
    return entry
  }

  done(key: string): void {
    this.running.delete(key)
    const entry = this.entries.get(key)
    if (entry?.state === "blocked") this.release(entry, false)
  }

  /** Sends every normal key that is ready to the back of the low ones, and gives those keys. */
  demote(): Array<string> {
    const demoted = [...this.entries.values()].filter(
      ({ priority, state }) => priority === "normal" && state === "ready",
    )
    for (const { key, due } of demoted) {
      const entry: Entry = { key, priority: "low", due, state: "ready" }
      this.remove(key)
      this.entries.set(key, entry)
      this.release(entry, true)
    }
    return demoted.map(({ key }) => key)
  }

  /** When the next delayed key is due. */
  nextDue(): number | undefined {
    return this.firstDelayed()?.due
  }

  /** How many keys could run now. */
  depth(priority: Priority): number {
    return this.lanes[priority].size
  }

  private remove(key: string): void {
    const entry = this.entries.get(key)
    if (entry?.state === "ready") this.lanes[entry.priority].size--
    this.entries.delete(key)
  }

  private release(entry: Entry, wasReady: boolean): void {
    entry.state = this.running.has(entry.key) ? "blocked" : "ready"
    if (entry.state === "blocked") return
    this.lanes[entry.priority].push(entry)
    if (!wasReady) this.onReady()
  }

  private delay(entry: Entry): void {
    // Timers that an event overtook stay in the heap, so it is rebuilt before they outnumber the rest.
    if (this.delayed.length > 2 * this.entries.size + 64) {
      const live = this.delayed.data.filter((other) => this.isCurrent(other) && other.state === "delayed")
      this.delayed = new TinyQueue(live, byDue)
    }
    this.delayed.push(entry)
  }

  private firstDelayed(): Entry | undefined {
    for (let entry = this.delayed.peek(); entry; entry = this.delayed.peek()) {
      if (this.isCurrent(entry) && entry.state === "delayed") return entry
      this.delayed.pop()
    }
    return undefined
  }
}

const byDue = (a: Entry, b: Entry): number => a.due - b.due
