import { interned } from "./Interning.js"
import { type HasMetadata, isNewer, keyOf } from "./Meta.js"
import { type Lookup, lookupOf, matcher, type Query } from "./Query.js"
import { type Reader, Topics } from "./Reader.js"

interface Index {
  readonly bucketsOf: Lookup["bucketsOf"]
  readonly buckets: Map<string, Set<string>>
  readonly topics: Topics
}

export interface Change {
  readonly key: string
  /** Whether the object was there before anyone listened, rather than changed since. */
  readonly initial: boolean
  /** Readers that made this change themselves, or may have. */
  readonly writers: ReadonlyArray<Reader>
}

/** A write under way. Its event may come before its reply, and can't be told from others' until then. */
interface Write {
  readonly writer: Reader | undefined
  /** The versions of the changes that the writer was not woken for. */
  readonly withheld: Array<string>
  /** Whether the writer has read the object for more than to keep it as it should be. */
  hasRead: boolean
}

export type WriteResult<A> =
  /**
   * `quiet`: the reply holds no change but the writer's own, and the writer need not hear of that.
   * `applied`: the write did all that the writer's `keep` was for, so that alone is no reason to hear of it.
   */
  | { readonly _tag: "Stored"; readonly object: A; readonly quiet: boolean; readonly applied?: boolean }
  /** The object still exists, but this store no longer selects it. */
  | { readonly _tag: "Left"; readonly resourceVersion: string }
  | { readonly _tag: "Gone"; readonly uid: string }
  | { readonly _tag: "Unknown" }

const maxTombstones = 4096

/**
 * The objects of one watch, with this process's own writes laid over them, and who has read what.
 * It never goes back in time, and never shows half a list.
 */
export class Store<A extends HasMetadata> {
  /** The version up to which the watch has been applied; empty before the first list. */
  resourceVersion = ""
  private readonly objects = new Map<string, A>()
  private readonly indexes = new Map<string, Index>()
  private readonly keys = new Topics()
  private readonly kept = new Topics()
  private readonly listeners = new Set<(change: Change) => void>()
  private readonly writes = new Map<string, Array<Write>>()
  /** Versions that our own writes put here before the watch delivered them. */
  private readonly ahead = new Map<string, string>()
  /** The uids that we deleted. A uid never returns, so any later news of it is stale. */
  private readonly tombstones = new Set<string>()

  get(key: string, reader?: Reader): A | undefined {
    reader?.follow(this.keys, key)
    return this.objects.get(key)
  }

  /** As `get`, for a reader that only looks whether the object must be applied. */
  keep(key: string, reader?: Reader): A | undefined {
    reader?.follow(this.kept, key)
    return this.objects.get(key)
  }

  /** The matches, ordered by namespace and name so that what is built from them is stable. */
  select(query: Query, reader?: Reader): Array<A> {
    const lookup = lookupOf(query)
    const index = this.indexes.get(lookup.index) ?? this.addIndex(lookup)
    reader?.follow(index.topics, lookup.bucket)
    const keys = [...(index.buckets.get(lookup.bucket) ?? [])].sort()
    return keys.flatMap((key) => this.objects.get(key) ?? []).filter(matcher(query))
  }

  listen(listener: (change: Change) => void): () => void {
    this.listeners.add(listener)
    for (const key of this.objects.keys()) listener({ key, initial: true, writers: [] })
    return () => this.listeners.delete(listener)
  }

  wakeAll(): void {
    this.keys.wakeAll()
    this.kept.wakeAll()
    for (const index of this.indexes.values()) index.topics.wakeAll()
  }

  /** Applies one watch event. */
  observe(object: A, deleted: boolean): void {
    const { resourceVersion, uid } = object.metadata
    const key = keyOf(object.metadata)
    this.resourceVersion = resourceVersion
    const written = this.ahead.get(key)
    if (written !== undefined) {
      if (isNewer(written, resourceVersion)) return
      this.ahead.delete(key)
      if (written === resourceVersion) return
    }
    if (this.tombstones.has(uid)) {
      if (deleted) this.tombstones.delete(uid)
    } else this.put(key, deleted ? undefined : object, resourceVersion)
  }

  /** Applies a complete list, and returns how many objects it added, changed or removed. */
  replace(items: ReadonlyArray<A>, resourceVersion: string): number {
    const initial = this.resourceVersion === ""
    this.resourceVersion = resourceVersion
    for (const [key, written] of this.ahead) if (!isNewer(written, resourceVersion)) this.ahead.delete(key)
    const listed = new Map(
      items.filter((item) => !this.tombstones.has(item.metadata.uid)).map((item) => [keyOf(item.metadata), item]),
    )
    // Readers are woken only afterwards, so none of them sees the list half applied.
    const changed: Array<() => void> = []
    for (const key of new Set([...listed.keys(), ...this.objects.keys()])) {
      const [before, after] = [this.objects.get(key), listed.get(key)]
      if (this.ahead.has(key) || before?.metadata.resourceVersion === after?.metadata.resourceVersion) continue
      const readers = this.set(key, after)
      changed.push(() => this.announce(key, readers, after?.metadata.resourceVersion ?? "", initial))
    }
    for (const announce of changed) announce()
    return changed.length
  }

  /** Notes that a write to `key` is starting, and returns the function that takes its result. */
  beginWrite(key: string, writer: Reader | undefined): (result: WriteResult<A>) => void {
    const write: Write = { writer, withheld: [], hasRead: false }
    this.writes.set(key, [...(this.writes.get(key) ?? []), write])
    return (result) => {
      this.overlay(key, result)
      const others = this.writes.get(key)?.filter((other) => other !== write) ?? []
      if (others.length > 0) this.writes.set(key, others)
      else this.writes.delete(key)
      if (write.withheld.length === 0) return
      const own = result._tag === "Stored" ? result.object.metadata.resourceVersion : undefined
      // What else happened to an object that is no longer here matters no more than its going.
      const left = result._tag === "Gone" || result._tag === "Left"
      if (!left && write.withheld.some((version) => version !== own)) writer?.wake()
      else if (result._tag !== "Stored" || !(result.quiet || (result.applied && !write.hasRead))) writer?.echo()
    }
  }

  private overlay(key: string, result: WriteResult<A>): void {
    if (result._tag === "Unknown") return
    if (result._tag === "Gone") {
      this.tombstones.add(result.uid)
      const [oldest] = this.tombstones
      if (oldest && this.tombstones.size > maxTombstones) this.tombstones.delete(oldest)
      if (this.objects.get(key)?.metadata.uid === result.uid) this.put(key, undefined, "")
      return
    }
    const object = result._tag === "Stored" ? result.object : undefined
    const version = result._tag === "Stored" ? result.object.metadata.resourceVersion : result.resourceVersion
    if (!isNewer(version, this.ahead.get(key) ?? this.resourceVersion)) return
    if (object ? this.tombstones.has(object.metadata.uid) : !this.objects.has(key)) return
    this.ahead.set(key, version)
    this.put(key, object, version)
  }

  private put(key: string, object: A | undefined, version: string): void {
    if (object || this.objects.has(key)) this.announce(key, this.set(key, object), version, false)
  }

  /** Stores a change, and returns the readers whom it concerns. */
  private set(key: string, after: A | undefined): Set<Reader> {
    const before = this.objects.get(key)
    if (after) this.objects.set(interned(key), after)
    else this.objects.delete(key)
    const readers = new Set(this.keys.of(key))
    for (const index of this.indexes.values()) {
      const left = before ? index.bucketsOf(before) : []
      const entered = after ? index.bucketsOf(after) : []
      for (const bucket of left) if (!entered.includes(bucket)) leave(index, bucket, key)
      for (const bucket of entered) enter(index, bucket, key)
      for (const bucket of [...left, ...entered]) for (const reader of index.topics.of(bucket)) readers.add(reader)
    }
    return readers
  }

  private announce(key: string, readers: Set<Reader>, version: string, initial: boolean): void {
    const writers: Array<Reader> = []
    const concerned = new Set([...readers, ...this.kept.of(key)])
    for (const write of this.writes.get(key) ?? []) {
      if (!write.writer) continue
      writers.push(write.writer)
      write.hasRead ||= readers.has(write.writer)
      if (concerned.has(write.writer)) write.withheld.push(version)
    }
    for (const reader of concerned) if (!writers.includes(reader)) reader.wake()
    for (const listener of this.listeners) listener({ key, initial, writers })
  }

  private addIndex({ index: id, bucketsOf }: Lookup): Index {
    const index: Index = { bucketsOf, buckets: new Map(), topics: new Topics() }
    for (const [key, object] of this.objects) for (const bucket of bucketsOf(object)) enter(index, bucket, key)
    this.indexes.set(id, index)
    return index
  }
}

const enter = ({ buckets }: Index, bucket: string, key: string): void => {
  buckets.set(bucket, (buckets.get(bucket) ?? new Set()).add(key))
}

const leave = ({ buckets }: Index, bucket: string, key: string): void => {
  const keys = buckets.get(bucket)
  if (keys?.delete(key) && keys.size === 0) buckets.delete(bucket)
}
