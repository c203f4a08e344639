import { Context, Effect } from "effect"
import { interned } from "./Interning.js"

/** Something that reads from caches, and wants to be woken when what it read changes. */
export class Reader {
  /** Each family, followed by the topic in it. A fleet has hundreds of thousands, so there is no object for a pair. */
  private interests: Array<Topics | string> = []

  /** Readers can share their functions, which are told the reader's `key`. */
  constructor(
    private readonly onWake: (key: string) => void,
    private readonly onEcho: (key: string) => void = onWake,
    private readonly key = "",
  ) {}

  wake(): void {
    this.onWake(this.key)
  }

  /** Called in place of `wake` when the reader changed, by a write of its own, something that it had read. */
  echo(): void {
    this.onEcho(this.key)
  }

  follow(topics: Topics, topic: string): void {
    const kept = interned(topic)
    if (topics.add(kept, this)) this.interests.push(topics, kept)
  }

  /** Gives back the room that was kept for more interests. A run ends with this. */
  compact(): void {
    this.interests = this.interests.slice()
  }

  /** Drops every interest. A run starts with this, since it will read again all that matters to it. */
  forget(): void {
    let family: Topics | undefined
    for (const item of this.interests) {
      if (item instanceof Topics) family = item
      else family?.remove(item, this)
    }
    this.interests = []
  }
}

/** Who follows what, among one family of topics such as the keys of a store. */
export class Topics {
  /** Most topics have one reader, which then needs no set. */
  private readonly readers = new Map<string, Reader | Set<Reader>>()

  add(topic: string, reader: Reader): boolean {
    const known = this.readers.get(topic)
    if (known instanceof Set ? known.has(reader) : known === reader) return false
    if (known instanceof Set) known.add(reader)
    else this.readers.set(topic, known ? new Set([known, reader]) : reader)
    return true
  }

  remove(topic: string, reader: Reader): void {
    const known = this.readers.get(topic)
    const wasLast = known instanceof Set ? known.delete(reader) && known.size === 0 : known === reader
    if (wasLast) this.readers.delete(topic)
  }

  of(topic: string): Iterable<Reader> {
    const known = this.readers.get(topic) ?? []
    return known instanceof Reader ? [known] : known
  }

  wake(topic: string): void {
    for (const reader of [...this.of(topic)]) reader.wake()
  }

  wakeAll(): void {
    for (const topic of [...this.readers.keys()]) this.wake(topic)
  }
}

/** The reader on whose behalf the current fiber reads and writes. Outside a reconcile there is none. */
export class CurrentReader extends Context.Reference<CurrentReader>()("@infra/core/CurrentReader", {
  defaultValue: (): { readonly reader: Reader | undefined; readonly quiet?: boolean } => ({ reader: undefined }),
}) {}

/** For bookkeeping such as a status: the conditional writes of `effect` are no reason for their writer to run again. */
export const quietly = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.flatMap(CurrentReader, ({ reader }) => Effect.provideService(effect, CurrentReader, { reader, quiet: true }))

/** Reads from caches without being woken by changes to what was read. */
export const untracked = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(effect, CurrentReader, { reader: undefined })
