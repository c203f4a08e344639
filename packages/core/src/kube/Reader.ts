import { Context, Effect } from "effect"

/** Something that reads from caches, and wants to be woken when what it read changes. */
export class Reader {
  private interests: Array<readonly [Topics, string]> = []

  constructor(
    readonly wake: () => void,
    /** Called in place of `wake` when the reader changed, by a write of its own, something that it had read. */
    readonly echo: () => void = wake,
  ) {}

  follow(topics: Topics, topic: string): void {
    if (topics.add(topic, this)) this.interests.push([topics, topic])
  }

  /** Drops every interest. A run starts with this, since it will read again all that matters to it. */
  forget(): void {
    for (const [topics, topic] of this.interests) topics.remove(topic, this)
    this.interests = []
  }
}

/** Who follows what, among one family of topics such as the keys of a store. */
export class Topics {
  private readonly readers = new Map<string, Set<Reader>>()

  add(topic: string, reader: Reader): boolean {
    const readers = this.readers.get(topic) ?? new Set()
    if (readers.has(reader)) return false
    this.readers.set(topic, readers.add(reader))
    return true
  }

  remove(topic: string, reader: Reader): void {
    const readers = this.readers.get(topic)
    if (readers?.delete(reader) && readers.size === 0) this.readers.delete(topic)
  }

  of(topic: string): Iterable<Reader> {
    return this.readers.get(topic) ?? []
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
