/** A map that forgets the key that was set longest ago once it is full. */
export class Recent<A> extends Map<string, A> {
  private readonly capacity: number

  constructor(capacity: number) {
    super()
    this.capacity = capacity
  }

  override set(key: string, value: A): this {
    this.delete(key)
    if (this.size >= this.capacity) this.delete(this.keys().next().value ?? key)
    return super.set(key, value)
  }
}
