import { Effect, Exit, FiberSet, type Scope } from "effect"
import { Monitor } from "../Monitor.js"
import { Tenants } from "../tenants/Tenants.js"
import * as Move from "./Move.js"
import type { Relay, Watcher } from "./Relay.js"

/** Decides when each connection on a leaving pod is moved. */
interface Mover extends Watcher {
  readonly add: (relay: Relay) => void
}

/** In polls for leaving pods: how long a connection was last told to rest, and how much of that is left. */
interface Rest {
  readonly polls: number
  left: number
}

const maxRestPolls = 8

const restAfter = (outcome: Move.Outcome, last: Rest | undefined): Rest => {
  const doubled = Math.min(2 * (last?.polls ?? 0.5), maxRestPolls)
  const polls = outcome === "Unsupported" ? Number.POSITIVE_INFINITY : outcome === "NoBackend" ? 1 : doubled
  return { polls, left: polls }
}

export const make: Effect.Effect<Mover, never, Tenants | Monitor | Scope.Scope> = Effect.gen(function* () {
  const [tenants, { migrations }] = [yield* Tenants, yield* Monitor]
  const fork = yield* FiberSet.makeRuntime()
  const [relays, due, moving] = [new Set<Relay>(), new Set<Relay>(), new Set<Relay>()]
  const rests = new WeakMap<Relay, Rest>()

  const finish = (relay: Relay, outcome: Move.Outcome) => {
    migrations.inc({ outcome })
    if (outcome === "Moved") rests.delete(relay)
    else rests.set(relay, restAfter(outcome, rests.get(relay)))
    if (outcome === "Lost") relay.end("MoveFailed")
    relay.resume()
    moving.delete(relay)
    startDue()
  }

  /** Nobody is held to wait for a turn: a busy connection goes on, and tries again at its next boundary. */
  const atBoundary = (relay: Relay) => {
    if (moving.size >= tenants.limits.moves || !due.delete(relay)) return
    if (!tenants.departures.has(relay.link.backend.pod)) return
    moving.add(relay)
    relay.hold()
    // It yields first, so that attempts that end at once do not nest.
    Effect.zipRight(Effect.yieldNow(), Move.attempt(tenants, relay)).pipe(
      Effect.tapDefect((cause) => Effect.logError("Could not move a connection", cause)),
      Effect.interruptible,
      Effect.onExit((exit) => Effect.sync(() => finish(relay, Exit.isSuccess(exit) ? exit.value : "Lost"))),
      fork,
    )
  }

  const startDue = () => {
    for (const relay of due) {
      if (moving.size >= tenants.limits.moves) return
      if (relay.isAtBoundary) atBoundary(relay)
    }
  }

  yield* tenants.departures.watch(() => {
    for (const relay of relays) {
      const rest = rests.get(relay)
      if (!tenants.departures.has(relay.link.backend.pod)) continue
      if (!moving.has(relay) && (!rest || --rest.left <= 0)) due.add(relay)
    }
    startDue()
  })

  return {
    atBoundary,
    add: (relay) => void relays.add(relay),
    ended: (relay) => {
      relays.delete(relay)
      due.delete(relay)
    },
  }
})
