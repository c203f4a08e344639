import { readFile } from "node:fs/promises"
import { Kind } from "@infra/core/kube"
import { Effect, Schema } from "effect"
import * as Yaml from "yaml"
import { attempt, cannot, type SandboxError } from "../SandboxError.js"
import type { ApiServer } from "./ApiServer.js"

const rest = { key: Schema.String, value: Schema.Unknown }

/** An object of any kind, with all of its fields. */
export const Manifest = Schema.Struct(
  {
    apiVersion: Schema.String,
    kind: Schema.String,
    metadata: Schema.Struct({ name: Schema.String, namespace: Schema.optional(Schema.String) }, rest),
  },
  rest,
)
export type Manifest = typeof Manifest.Type

/** The documents of a YAML file. */
export const read = <A, I>(file: string, schema: Schema.Schema<A, I>): Effect.Effect<ReadonlyArray<A>, SandboxError> =>
  attempt(`read ${file}`, async () => {
    const documents = Yaml.parseAllDocuments(await readFile(file, "utf8")).map((document): unknown => document.toJS())
    return Schema.decodeUnknownSync(Schema.Array(schema), { onExcessProperty: "preserve" })(documents.filter(Boolean))
  })

/** Applies objects in order. One without a namespace is taken to be cluster-scoped. */
export const apply = (server: ApiServer, manifests: ReadonlyArray<Manifest>): Effect.Effect<void, SandboxError> =>
  Effect.forEach(
    manifests,
    (body) => {
      const { apiVersion, kind, metadata } = body
      const scope = metadata.namespace ? "Namespaced" : "Cluster"
      return server.kube.api
        .patch(Kind.make({ apiVersion, kind, scope, schema: Kind.NoBody }), metadata, { type: "apply", body })
        .pipe(Effect.mapError(cannot(`apply ${kind} ${metadata.name} to the ${server.name}`)))
    },
    { discard: true },
  )
