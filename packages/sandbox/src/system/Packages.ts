import { createRequire } from "node:module"
import * as path from "node:path"
import type { Effect } from "effect"
import { attempt, type SandboxError } from "../SandboxError.js"

/** The path of a file in an installed package of ours. */
export const fileOf = (name: "@infra/host" | "@infra/sandbox", file: string): Effect.Effect<string, SandboxError> =>
  attempt(`find the package ${name}`, () =>
    path.join(path.dirname(createRequire(import.meta.url).resolve(`${name}/package.json`)), file),
  )
