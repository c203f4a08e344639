import { Context, Data, Effect, type Either, type Redacted } from "effect"
import type { Commit } from "../ConfigSource.js"

/** The repository could not be read. That says nothing of any commit. */
export class GitError extends Data.TaggedError("GitError")<{ readonly message: string }> {}

export interface Origin {
  readonly repository: string
  readonly branch: string
  readonly login?: { readonly username: string; readonly password: Redacted.Redacted } | undefined
}

export interface Snapshot {
  readonly commit: Commit
  /** The file, or why the commit has none. */
  readonly file: Either.Either<Buffer, string>
}

export interface GitPort {
  /** The id of the branch's newest commit, which is cheap to ask for. */
  readonly headOf: (origin: Origin) => Effect.Effect<string, GitError>
  /** A file of the newest commit, which may be newer still. */
  readonly read: (origin: Origin, path: string) => Effect.Effect<Snapshot, GitError>
}

// Only a process that syncs pays for loading a git client.
const client = Effect.promise(() => import("./Client.js"))

export class Git extends Context.Reference<Git>()("@infra/operations/Git", {
  defaultValue: (): GitPort => ({
    headOf: (origin) => Effect.flatMap(client, ({ headOf }) => headOf(origin)),
    read: (origin, path) => Effect.flatMap(client, ({ read }) => read(origin, path)),
  }),
}) {}
