import type { Buckets } from "@infra/core/internal/light"
import type { Duration } from "effect"

/** All are for one process. */
export interface Limits {
  /** Logins under way, with those that wait for a wake. Default: 4,096. */
  readonly logins: number
  /** Default: 512. */
  readonly loginsPerAddress: number
  /** Look-ups that find nothing. Default: 5 a second, 20 at once. */
  readonly unknownPrefixesPerAddress: Buckets.Rate
  /** Default: 50 a second, 100 at once. */
  readonly wakes: Buckets.Rate
  /** Default: 1 a second, 3 at once. */
  readonly wakesPerTenant: Buckets.Rate
  /** How long a client waits for a backend. Default: 60 seconds. */
  readonly hold: Duration.DurationInput
  /** How long one backend may take to answer. Default: 3 seconds. */
  readonly backendTimeout: Duration.DurationInput
  /** How often to ask which pods are leaving. Default: 1 second. */
  readonly leavingPoll: Duration.DurationInput
  /** Connections that are being moved at one time. Default: 32. */
  readonly moves: number
}

export const defaults: Limits = {
  logins: 4096,
  loginsPerAddress: 512,
  unknownPrefixesPerAddress: { perSecond: 5, burst: 20 },
  wakes: { perSecond: 50, burst: 100 },
  wakesPerTenant: { perSecond: 1, burst: 3 },
  hold: "60 seconds",
  backendTimeout: "3 seconds",
  leavingPoll: "1 second",
  moves: 32,
}
