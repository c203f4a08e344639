import { readFile, stat } from "node:fs/promises"
import { type Duration, Effect, Layer } from "effect"
import { messageOf } from "../../kube/Errors.js"
import { ClusterConfig } from "../../ports/ClusterConfig.js"
import { textOf } from "../ConfigText.js"
import { SetupError } from "../SetupError.js"
import { maxBytes, parse } from "./Documents.js"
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
      if (found.size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`)
      return textOf(await readFile(path))
    },
    catch: messageOf,
  })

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
    const look = yield* Latest.poll(source, interval, refresh)
    return { ...latest, refresh: Effect.zipRight(look, Effect.delay(look, "100 millis")) }
  })
  return Layer.scoped(
    ClusterConfig,
    Effect.mapError(port, (why) => new SetupError({ message: `cannot use ${source}: ${why}` })),
  )
}
