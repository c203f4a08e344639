import type { StringMap } from "@infra/core/kube"
import { Context, Effect } from "effect"
import type { Aws } from "../aws/Aws.js"
import type { Gcp } from "../gcp/Gcp.js"
import { SandboxError } from "../SandboxError.js"
import {
  type Caller,
  type Files,
  type Folder,
  type Location,
  locationOf,
  type StorageCall,
  StorageError,
} from "./Folder.js"
import { emulatorAt } from "./GcpCaller.js"
import * as Gcs from "./Gcs.js"
import * as S3 from "./S3.js"

export type { Caller, Folder } from "./Folder.js"

/** Object storage as a pod meets it: the emulators check no permissions, so this does, by the policies that they hold. */
export class Storage extends Context.Tag("@infra/sandbox/Storage")<
  Storage,
  {
    /** Takes `s3://`, `gs://` and `gcs://`, with the options of TiDB's tools. */
    readonly open: (uri: string, caller: Caller) => StorageCall<Folder>
    /** Puts files in a customer's bucket, which it makes if need be. It gives the entries of a Secret that opens it. */
    readonly provide: (uri: string, files: Files) => Effect.Effect<StringMap, SandboxError>
    /** The same, put off until somebody opens that bucket. */
    readonly provideLazily: (uri: string, files: Effect.Effect<Files, SandboxError>) => Effect.Effect<void>
  }
>() {}

const placeOf = (location: Location | undefined) => `${location?.scheme === "s3"} ${location?.bucket}`

export const make = (
  aws: Pick<Aws["Type"], "backdoor">,
  gcp: Pick<Gcp["Type"], "endpoint">,
): Effect.Effect<Storage["Type"]> =>
  Effect.gen(function* () {
    const emulator = yield* emulatorAt(gcp.endpoint)
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const promised = new Map<string, Effect.Effect<unknown, SandboxError>>()
    const known = (uri: string) => {
      const location = locationOf(uri)
      return location && ["s3", "gs", "gcs"].includes(location.scheme) ? location : undefined
    }

    const provide = (uri: string, files: Files) => {
      const location = known(uri)
      if (!location)
        return new SandboxError({ message: `${uri} is not a URI such as s3://bucket/prefix or gs://bucket/prefix` })
      return inTurn(
        location.scheme === "s3" ? S3.provide(aws.backdoor, location, files) : Gcs.provide(emulator, location, files),
      )
    }

    return {
      provide,
      provideLazily: (uri, files) =>
        Effect.map(
          Effect.cached(Effect.flatMap(files, (all) => provide(uri, all))),
          // An opener that is stopped halfway must not leave its interruption behind for the next.
          (once) => void promised.set(placeOf(known(uri)), Effect.uninterruptible(once)),
        ),
      open: (uri, caller) =>
        Effect.gen(function* () {
          const location = known(uri)
          const message = `storage ${uri.split(":")[0]} not support yet: [BR:ExternalStorage:ErrStorageInvalidConfig]invalid external storage config`
          if (!location) return yield* new StorageError({ code: "ErrStorageInvalidConfig", message })
          yield* promised.get(placeOf(location)) ?? Effect.void
          return yield* location.scheme === "s3"
            ? S3.open(aws.backdoor, location, caller)
            : Gcs.open(emulator, location, caller)
        }),
    }
  })
