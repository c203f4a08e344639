import { days, type MaintenanceWindow } from "./ClusterFeatures.js"
import { millisOf } from "./Duration.js"

const day = 86_400_000

/** When the window next opens, in epoch milliseconds. Undefined while it is open, as it always is without one. */
export const closedUntil = (window: typeof MaintenanceWindow.Type | undefined, now: number): number | undefined => {
  if (!window) return undefined
  const [hours = 0, minutes = 0] = window.start.split(":").map(Number)
  const today = now - (now % day) + (hours * 60 + minutes) * 60_000
  // From yesterday, whose window may reach past midnight.
  const opening = Array.from({ length: 9 }, (_, i) => today + (i - 1) * day)
    .filter((start) => window.days.some((name) => name === days[new Date(start).getUTCDay()]))
    .find((start) => now < start + millisOf(window.duration))
  return opening !== undefined && opening > now ? opening : undefined
}
