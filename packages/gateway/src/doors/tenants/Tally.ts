/** Counts by key, and keeps no key whose count is zero. */
export class Tally {
  total = 0
  private readonly counts = new Map<string, number>()

  of(key: string): number {
    return this.counts.get(key) ?? 0
  }

  add(key: string, amount: number): void {
    const count = this.of(key) + amount
    this.total += amount
    if (count === 0) this.counts.delete(key)
    else this.counts.set(key, count)
  }
}
