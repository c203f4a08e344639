import { readFile, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { checkWriteGuard } from "@infra/core"
import { Context, Data, Effect, Layer, Option, Schema } from "effect"

const Grant = Schema.Struct({ tokenDigest: Schema.String, scopes: Schema.Array(Schema.String) })
export type Grant = typeof Grant.Type

export class GatewayError extends Data.TaggedError("GatewayError")<{ readonly message: string }> {}

export class Gateway extends Context.Tag("api-keys/Gateway")<
  Gateway,
  {
    readonly find: (id: string) => Effect.Effect<Grant | undefined, GatewayError>
    readonly allow: (id: string, grant: Grant) => Effect.Effect<void, Error>
    /** Succeeds when there is no such grant. */
    readonly revoke: (id: string) => Effect.Effect<void, Error>
  }
>() {}

const attempt = <A>(call: () => Promise<A>) =>
  Effect.tryPromise({ try: call, catch: (error) => new GatewayError({ message: `${error}` }) })

// Only the leader may change anything, outside Kubernetes too.
const change = (call: () => Promise<void>) => Effect.zipRight(checkWriteGuard, attempt(call))

const decode = Schema.decodeUnknownOption(Schema.parseJson(Grant))

/** A gateway that reads its grants from a folder, one file each. */
export const inFolder = (folder: string): Layer.Layer<Gateway> => {
  const fileOf = (id: string) => join(folder, `${id}.json`)
  const orNothing = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? "" : Promise.reject(error))
  return Layer.succeed(Gateway, {
    find: (id) =>
      attempt(async () => Option.getOrUndefined(decode(await readFile(fileOf(id), "utf8").catch(orNothing)))),
    allow: (id, grant) => change(() => writeFile(fileOf(id), JSON.stringify(grant))),
    revoke: (id) => change(() => rm(fileOf(id), { force: true })),
  })
}
