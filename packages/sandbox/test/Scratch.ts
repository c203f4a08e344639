import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { Effect, type Scope } from "effect"
import { Settings, settingsOf } from "../src/Settings.js"
import { claim, Directory, layoutOf } from "../src/system/Directory.js"

/** Runs a test with a sandbox directory and a cache of its own. */
export const inScratch = <A, E>(test: Effect.Effect<A, E, Directory | Settings | Scope.Scope>): Promise<A> => {
  const root = mkdtempSync(path.join(tmpdir(), "infra-sandbox-test-"))
  const layout = layoutOf(path.join(root, "sandbox"))
  return Effect.zipRight(claim(layout), test).pipe(
    Effect.scoped,
    Effect.provideService(Directory, layout),
    Effect.provideService(Settings, settingsOf({ XDG_CACHE_HOME: root })),
    Effect.ensuring(Effect.sync(() => rmSync(root, { recursive: true }))),
    Effect.runPromise,
  )
}
