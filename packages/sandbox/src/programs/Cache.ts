import * as fs from "node:fs"
import * as path from "node:path"
import { Effect } from "effect"
import { attempt, type SandboxError } from "../SandboxError.js"
import { Settings } from "../Settings.js"
import { remove } from "../system/Directory.js"
import * as Lock from "../system/Lock.js"
import * as Poll from "../system/Poll.js"

/**
 * A directory in the per-user cache, which `build` makes the first time. Each attempt builds in a new place, and
 * only a finished one gets the link that others look for; a conda environment could not be moved there instead.
 */
export const once = <R>(
  name: string,
  build: (directory: string) => Effect.Effect<void, SandboxError, R>,
): Effect.Effect<string, SandboxError, R | Settings> =>
  Effect.gen(function* () {
    const { cache } = yield* Settings
    const link = path.join(cache, name)
    if (fs.existsSync(link)) return link
    const task = `use the cache ${cache} (XDG_CACHE_HOME moves it)`

    const buildAndPublish = Effect.gen(function* () {
      const attempts = path.join(cache, "builds", name)
      // With the lock held and no link, anything here was left by a process that was killed.
      yield* Effect.all([remove(attempts), remove(link)])
      const place = yield* attempt(task, () => {
        fs.mkdirSync(attempts, { recursive: true })
        return path.join(fs.mkdtempSync(`${attempts}/`), "files")
      })
      yield* Effect.onError(build(place), () => Effect.ignore(remove(attempts)))
      yield* attempt(task, () => fs.symlinkSync(place, link))
    })

    yield* attempt(task, () => fs.mkdirSync(cache, { recursive: true }))
    const lock = Lock.take(path.join(yield* attempt(task, () => fs.realpathSync(cache)), name))
    yield* Effect.scoped(
      Poll.until(lock, { what: `another sandbox did not finish making ${link}`, limit: "30 minutes" }).pipe(
        Effect.zipRight(Effect.unless(buildAndPublish, () => fs.existsSync(link))),
      ),
    )
    return link
  })
