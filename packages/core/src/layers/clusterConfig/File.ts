import { readFile, stat } from "node:fs/promises"
import { type Duration, Effect, Either, Layer } from "effect"
import * as Yaml from "yaml"
import { messageOf } from "../../kube/Errors.js"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import type { ConfigDocument } from "../../ports/ConfigDocument.js"
import { SetupError } from "../SetupError.js"
import * as Latest from "./Latest.js"

export interface ClusterConfigFileOptions {
  /** A YAML or JSON file. */
  readonly path: string
  /** How often it is read. Default: 5 seconds. */
  readonly interval?: Duration.DurationInput | undefined
}

const read = (path: string): Effect.Effect<string, string> =>
  Effect.tryPromise({
    try: async () => {
      const found = await stat(path)
      if (!found.isFile()) throw new Error("it is not a regular file")
      if (found.size > Latest.maxDocumentBytes) throw new Error(`it is larger than ${Latest.maxDocumentBytes} bytes`)
      const bytes = await readFile(path)
      // Windows tools write UTF-16 with a byte order mark. The decoder drops the mark of either encoding.
      return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes)
    },
    catch: messageOf,
  })

const parse = (text: string): Either.Either<ConfigDocument, string> =>
  Either.try({
    // Without `stringKeys`, the version 8.10 would be read as the number 8.1.
    try: (): unknown => Yaml.parse(text, { merge: true, stringKeys: true, logLevel: "error" }) ?? {},
    catch: (error) => messageOf(error).replace(/:?\n.*/s, ""),
  }).pipe(Either.flatMap(Latest.decode))

/** Config from a file, which must be good at start. After that, a bad or missing file keeps the last good one. */
export const layer = (options: ClusterConfigFileOptions): Layer.Layer<ClusterConfig, SetupError> => {
  const { path, interval = "5 seconds" } = options
  const source = `the cluster config ${path}`
  const port = Effect.gen(function* () {
    let adopted = yield* read(path)
    let seen = adopted
    const latest = Latest.make(yield* parse(adopted))
    const refresh = Effect.gen(function* () {
      const before = seen
      seen = yield* read(path)
      // Half of a file that is being written can be valid, so a change counts only once it has been read twice.
      if (seen !== before || seen === adopted) return
      yield* latest.publish(yield* parse(seen))
      adopted = seen
    })
    // A watch would miss the swap of symbolic links by which Kubernetes updates a mounted ConfigMap.
    yield* Latest.poll(source, interval, refresh)
    return latest
  })
  return Layer.scoped(
    ClusterConfig,
    Effect.mapError(port, (why) => new SetupError({ message: `cannot use ${source}: ${why}` })),
  )
}
