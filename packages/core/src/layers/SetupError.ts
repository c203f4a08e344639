import { Data } from "effect"

/** A layer can't start with what it was given. The message is for whoever started it, and holds no secret. */
export class SetupError extends Data.TaggedError("SetupError")<{ readonly message: string }> {}
