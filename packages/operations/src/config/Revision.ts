import { type Cluster, type ConfigDocument, Json, keyOf } from "@infra/core"
import { ConfigText, Documents } from "@infra/core/internal"
import { Either } from "effect"
import { problemsOf, providerTypeOf } from "./Compliance.js"
import type { Commit, ConfigSource } from "./ConfigSource.js"
import type { Snapshot } from "./git/Port.js"

/** A commit that was found good. */
export interface Revision {
  readonly commit: Commit
  readonly document: ConfigDocument
  /** The Clusters whose config it changed, as `namespace/name`. */
  readonly affected: ReadonlyArray<string>
  /** The generation of the ConfigSource that it was found good by. */
  readonly generation: number
}

export const digestOf = ({ document }: Pick<Revision, "document">): string => Json.digest(document).slice(0, 32)

const configOf = (document: ConfigDocument, cluster: Cluster) => {
  const { metadata, spec } = cluster
  const { namespace = "", name } = metadata
  return Documents.resolve(document, {
    providerType: providerTypeOf(cluster),
    version: spec.version,
    namespace,
    cluster: name,
  })
}

export const namesOf = (clusters: ReadonlyArray<Cluster>): ReadonlyArray<string> =>
  clusters.map(({ metadata }) => keyOf(metadata)).sort()

/** The revision that would follow `last`, or all that is wrong with the commit. `clusters` are those that it is for. */
export const judge = (
  { metadata: { generation = 0 }, spec }: ConfigSource,
  { commit, file }: Snapshot,
  last: Revision | undefined,
  clusters: ReadonlyArray<Cluster>,
): Either.Either<Revision, string> =>
  Either.gen(function* () {
    const bytes = yield* file
    if (bytes.length > Documents.maxBytes)
      return yield* Either.left(`it is larger than ${Documents.maxBytes >> 20} MiB`)
    const document = yield* Documents.parse(ConfigText.textOf(bytes))
    // Aliases can make much of little, and a host takes no more than this.
    if (Buffer.byteLength(JSON.stringify(document)) > Documents.maxBytes)
      return yield* Either.left(`it is larger than ${Documents.maxBytes >> 20} MiB as JSON`)
    const problems = problemsOf(spec.compliance, document, clusters)
    if (problems.length > 0) return yield* Either.left(problems.slice(0, 20).join("; "))
    if (last?.commit.sha === commit.sha && Json.equals(last.document, document)) return { ...last, generation }
    const before = last?.document ?? { defaults: {} }
    const changed = clusters.filter((cluster) => !Json.equals(configOf(before, cluster), configOf(document, cluster)))
    return { commit, document, affected: namesOf(changed), generation }
  })
