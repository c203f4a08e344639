import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect } from "effect"
import { attempt, SandboxError } from "../SandboxError.js"
import type { Settings } from "../Settings.js"
import { say } from "../system/Progress.js"
import * as Cache from "./Cache.js"

const version = "2.3.3-0"
const platform = process.arch === "arm64" ? "linux-aarch64" : "linux-64"
const release = `https://github.com/mamba-org/micromamba-releases/releases/download/${version}/micromamba-${platform}`

const download = (url: string): Effect.Effect<Buffer, SandboxError> =>
  attempt(`download ${url}`, async (signal) => {
    const response = await fetch(url, { signal })
    if (!response.ok) throw new Error(`HTTP ${response.status}`)
    return Buffer.from(await response.arrayBuffer())
  }).pipe(
    Effect.timeoutFail({
      duration: "5 minutes",
      onTimeout: () => new SandboxError({ message: `cannot download ${url}: it took over 5 minutes` }),
    }),
  )

/** The path of a cached micromamba. It is stored only if it matches the SHA-256 that is published beside it. */
export const obtain = (url: string = release): Effect.Effect<string, SandboxError, Settings> =>
  Cache.once(`micromamba-${version}`, (directory) =>
    Effect.gen(function* () {
      yield* say(`Downloading micromamba ${version}`)
      const [published] = (yield* download(`${url}.sha256`)).toString().trim().split(/\s/)
      const program = yield* download(url)
      if (createHash("sha256").update(program).digest("hex") !== published) {
        return yield* new SandboxError({ message: `${url} does not match its published checksum` })
      }
      yield* attempt("store micromamba", () => {
        fs.mkdirSync(directory)
        fs.writeFileSync(path.join(directory, "micromamba"), program, { mode: 0o755 })
      })
    }),
  ).pipe(Effect.map((directory) => path.join(directory, "micromamba")))
