import { Context, Effect } from "effect"

/** Where lines for the person who is waiting go. By default, nowhere. */
export class Progress extends Context.Reference<Progress>()("@infra/sandbox/Progress", {
  defaultValue: (): ((line: string) => Effect.Effect<void>) => () => Effect.void,
}) {}

export const say = (line: string): Effect.Effect<void> => Effect.flatMap(Progress, (report) => report(line))
