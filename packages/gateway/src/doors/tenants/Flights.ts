import { Deferred, Effect, FiberId, FiberSet, type Scope } from "effect"

/** Starts `work` unless it is under way for this key, and gives the wait for its result. No waiter can stop it. */
type Flights<A, E> = (key: string, work: Effect.Effect<A, E>) => Effect.Effect<A, E>

export const make = <A, E>(): Effect.Effect<Flights<A, E>, never, Scope.Scope> =>
  Effect.map(FiberSet.makeRuntime(), (fork) => {
    const flights = new Map<string, Deferred.Deferred<A, E>>()
    return (key, work) => {
      const current = flights.get(key)
      if (current) return Deferred.await(current)
      const result = Deferred.unsafeMake<A, E>(FiberId.none)
      flights.set(key, result)
      fork(Effect.interruptible(work)).addObserver((exit) => {
        flights.delete(key)
        Deferred.unsafeDone(result, exit)
      })
      return Deferred.await(result)
    }
  })
