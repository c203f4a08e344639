import { Effect, Fiber } from "effect"

/** How many fibers the process has. It walks their tree, so that forking one costs nothing more. */
export const count: Effect.Effect<number> = Effect.gen(function* () {
  const found = new Set<Fiber.RuntimeFiber<unknown, unknown>>(yield* Fiber.roots)
  // A set's iterator also visits what is added meanwhile.
  for (const fiber of found) for (const child of yield* Fiber.children(fiber)) found.add(child)
  return found.size
})
