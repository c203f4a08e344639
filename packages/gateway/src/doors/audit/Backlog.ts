import type { AuditRecord } from "../Routes.js"

/** With what protobuf puts around it. */
const sizeOf = ({ id, tenant, time, json }: AuditRecord) =>
  id.length + time.length + Buffer.byteLength(tenant) + Buffer.byteLength(json) + 20

/** Leaves room for the pool's name in a request of 200 kB. */
const batchBytes = 198_000

/** The records that are yet to be acknowledged, oldest first. Those that are being sent count, and are never dropped. */
export class Backlog {
  private readonly capacity: number
  private waiting: Array<AuditRecord> = []
  private waitingBytes = 0
  private sentBytes = 0
  private sentCount = 0

  constructor(capacity: number) {
    this.capacity = capacity
  }

  get count(): number {
    return this.waiting.length + this.sentCount
  }

  get hasFullBatch(): boolean {
    return this.waitingBytes >= batchBytes
  }

  /** Gives how many records were dropped. */
  add(record: AuditRecord): number {
    if (sizeOf(record) > batchBytes) return 1
    this.waiting.push(record)
    this.waitingBytes += sizeOf(record)
    let dropped = 0
    while (this.waitingBytes + this.sentBytes > this.capacity && this.shift()) dropped++
    return dropped
  }

  /** The oldest that fit one request. Give them to `settle` afterwards. */
  take(): ReadonlyArray<AuditRecord> {
    const batch: Array<AuditRecord> = []
    let bytes = 0
    for (let next = this.waiting[0]; next && bytes + sizeOf(next) <= batchBytes; next = this.waiting[0]) {
      bytes += sizeOf(next)
      batch.push(next)
      this.shift()
    }
    this.sentBytes += bytes
    this.sentCount += batch.length
    return batch
  }

  settle(batch: ReadonlyArray<AuditRecord>, isStored: boolean): void {
    const bytes = batch.reduce((sum, record) => sum + sizeOf(record), 0)
    this.sentBytes -= bytes
    this.sentCount -= batch.length
    if (isStored) return
    this.waiting = batch.concat(this.waiting)
    this.waitingBytes += bytes
  }

  private shift(): boolean {
    const oldest = this.waiting.shift()
    if (oldest) this.waitingBytes -= sizeOf(oldest)
    return oldest !== undefined
  }
}
