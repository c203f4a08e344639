import { readFile } from "node:fs/promises"
import { messageOf, Reread } from "@infra/core/internal/light"
import { Effect, type Scope } from "effect"
import { StartError } from "./StartError.js"

/** Reads by path each time, as a mounted Secret changes by swapping a link. */
const read = (file: string): Effect.Effect<string, StartError> =>
  Effect.tryPromise({
    try: () => readFile(file, "utf8"),
    catch: (error) => new StartError({ message: `cannot read ${file}: ${messageOf(error)}` }),
  }).pipe(
    Effect.filterOrFail(
      (text) => text.trim() !== "",
      () => new StartError({ message: `${file} is empty` }),
    ),
  )

/**
 * What `make` builds from the files' texts, built again within ten seconds of a change. Files that are unreadable, or
 * only half replaced, leave the last value in service.
 */
export const follow = <A>(
  files: ReadonlyArray<string>,
  make: (...texts: ReadonlyArray<string>) => A,
): Effect.Effect<() => A, StartError, Scope.Scope> =>
  Effect.gen(function* () {
    const names = files.join(" and ")
    const build = (texts: ReadonlyArray<string>) =>
      Effect.try({
        try: () => make(...texts),
        catch: (error) => new StartError({ message: `cannot use ${names}: ${messageOf(error)}` }),
      })
    const readAll = Effect.forEach(files, read)
    const first = yield* readAll
    let current = yield* build(first)
    yield* Reread.onChange(readAll, first, (texts) =>
      Effect.gen(function* () {
        current = yield* build(texts)
        yield* Effect.logInfo(`Loaded ${names} again`)
      }),
    ).pipe(Effect.interruptible, Effect.forkScoped)
    return () => current
  })
