import { Clock, Effect } from "effect"

/** A Kubernetes timestamp, in whole seconds. */
export const format = (millis: number): string => `${new Date(millis).toISOString().slice(0, 19)}Z`

export const now: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, format)
