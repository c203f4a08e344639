/** What can go wrong at one side effect. */
export const faults = [
  /** The process dies before the call leaves it. */
  "crash-before",
  /** The call is carried out, and the process dies before it hears so. */
  "crash-after",
  /** The call is carried out, and fails as if the connection had been cut. */
  "reply-lost",
  /** The call is refused, and nothing is done. */
  "throttled",
  /** From here on, the process's watches and the cloud's listings are half a minute behind. */
  "stale-view",
  /** Both at once, so that the process has no way to know of its own write. */
  "reply-lost-stale-view",
  /** The watches fall behind and then expire, so the states in between are never seen. */
  "missed-state",
  /** The user deletes the scenario's subject. */
  "deleted",
  /** The user deletes the subject, and creates it again as soon as it is gone. */
  "recreated",
  /** What is about to be deleted goes by itself, and somebody else takes its name. */
  "target-replaced",
] as const

export type Fault = (typeof faults)[number]

/** A fault at the side effect with this index. */
export interface Injection {
  readonly fault: Fault
  readonly at: number
}
