import type { Duration } from "effect"

export interface Limits {
  /** Of one result. Default: 10,000. */
  readonly rows: number
  /** Of one result, as JSON. Default: 16 MiB. */
  readonly resultBytes: number
  /** Of one request's body. Default: 8 MiB. */
  readonly bodyBytes: number
  /** Of all the bodies and results that this process holds at one time. Default: 128 MiB. */
  readonly bufferedBytes: number
  /** How long a session lives without a request. Default: 10 minutes. */
  readonly sessionIdle: Duration.DurationInput
  /** Clients' HTTPS connections. Default: 8,192. */
  readonly connections: number
  /** Default: 1,024. */
  readonly connectionsPerAddress: number
  /** Requests that are being passed on to other replicas. Default: 512. */
  readonly forwards: number
  /** Default: 256. */
  readonly forwardsPerAddress: number
  /** How long another replica may take to begin its answer. Default: 10 minutes. */
  readonly forwardTimeout: Duration.DurationInput
}

export const defaults: Limits = {
  rows: 10_000,
  resultBytes: 16 << 20,
  bodyBytes: 8 << 20,
  bufferedBytes: 128 << 20,
  sessionIdle: "10 minutes",
  connections: 8192,
  connectionsPerAddress: 1024,
  forwards: 512,
  forwardsPerAddress: 256,
  forwardTimeout: "10 minutes",
}
