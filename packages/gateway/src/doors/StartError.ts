import { Data } from "effect"

/** A file or a port that the gateway needs cannot be used. */
export class StartError extends Data.TaggedError("StartError")<{ readonly message: string }> {}
