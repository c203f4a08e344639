import { gunzipSync, gzipSync } from "node:zlib"
import { Kind, Kube, type KubeError, Rbac, StringMap } from "@infra/core"
import { Documents, managed } from "@infra/core/internal"
import { Effect, Either, Option, Schema } from "effect"
import { Commit, ConfigSource } from "./ConfigSource.js"
import type { Revision } from "./Revision.js"

// The last good revision of each ConfigSource, in a ConfigMap of the manager's namespace. It outlasts a restart even
// while git is down, or has only a bad commit to offer.

const ConfigMap = Kind.make({
  apiVersion: "v1",
  kind: "ConfigMap",
  statusSubresource: false,
  schema: Schema.Struct({ binaryData: Schema.optional(StringMap) }),
})

export const permissions: ReadonlyArray<Rbac.Permission> = [Rbac.allow(ConfigMap, ["get", "create", "patch"])]

const key = "revision.json.gz"

/** The API server takes 1 MiB. */
const maxBytes = 1000 << 10

const decodeStored = Schema.decodeOption(
  Schema.parseJson(
    Schema.Struct({
      commit: Commit,
      document: Schema.Unknown,
      affected: Schema.Array(Schema.String),
      generation: Schema.Int,
    }),
  ),
)

const unzip = Option.liftThrowable((packed: string) =>
  gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: 8 * Documents.maxBytes }).toString(),
)

const unpack = (packed: string): Revision | undefined =>
  unzip(packed).pipe(
    Option.flatMap(decodeStored),
    Option.flatMap((stored) =>
      Option.map(Either.getRight(Documents.decode(stored.document)), (document) => ({ ...stored, document })),
    ),
    Option.getOrUndefined,
  )

export const pack = (revision: Revision): Either.Either<string, string> => {
  const packed = gzipSync(JSON.stringify(revision))
  return packed.length > maxBytes
    ? Either.left(`it is larger than ${maxBytes >> 10} KiB when compressed`)
    : Either.right(packed.toString("base64"))
}

interface Shelf {
  readonly last: Revision | undefined
  /** A conflict if the ConfigMap has changed since `last` was read. */
  readonly replace: (packed: string) => Effect.Effect<void, KubeError>
}

/** It reads from the server, so that the manager needs no watch on other people's ConfigMaps. */
export const open = (source: ConfigSource, namespace: string): Effect.Effect<Shelf, KubeError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const ref = { namespace, name: `config-source-${source.metadata.name}` }
    const found = yield* kube.live.get(ConfigMap, ref)
    // That of an earlier ConfigSource of this name is about to be collected.
    const packed =
      found?.metadata.ownerReferences?.some(({ uid }) => uid === source.metadata.uid) && found.binaryData?.[key]
    const metadata = { ...ref, labels: managed, ownerReferences: [Kind.controllerReference(ConfigSource, source)] }
    return {
      last: packed ? unpack(packed) : undefined,
      replace: (next) => {
        const draft = { metadata, binaryData: { [key]: next } }
        return Effect.asVoid(found ? kube.patch(ConfigMap, found, draft) : kube.create(ConfigMap, draft))
      },
    }
  })
