import * as fs from "node:fs"
import * as path from "node:path"
import { Context, Effect } from "effect"
import { attempt, SandboxError } from "../SandboxError.js"

/** Where one sandbox keeps its files. */
export interface Layout {
  readonly root: string
  /** Everything that has meaning only while the sandbox is up: keys, kubeconfigs, etcd's and mysqld's data. */
  readonly run: string
  readonly logs: string
  /** One record for each process that is running. */
  readonly ledger: string
  /** How to reach the supervisor. It exists only while the sandbox is ready. */
  readonly contact: string
}

export class Directory extends Context.Tag("@infra/sandbox/Directory")<Directory, Layout>() {}

const marker = ".infra-sandbox"

export const layoutOf = (directory: string): Layout => {
  const root = path.resolve(directory)
  return {
    root,
    run: path.join(root, "run"),
    logs: path.join(root, "logs"),
    ledger: path.join(root, "processes"),
    contact: path.join(root, "run", "contact.json"),
  }
}

export const logOf = (layout: Layout, name: string): string => path.join(layout.logs, `${name}.log`)

export const isSandbox = (layout: Layout): boolean => fs.existsSync(path.join(layout.root, marker))

/** Makes a new or empty directory a sandbox's own. Any other is refused, since a sandbox deletes what it finds. */
export const claim = (layout: Layout): Effect.Effect<void, SandboxError> =>
  Effect.gen(function* () {
    const task = `use the directory ${layout.root}`
    const entries = yield* attempt(task, () => {
      fs.mkdirSync(layout.root, { recursive: true })
      return fs.readdirSync(layout.root)
    })
    if (entries.length > 0 && !entries.includes(marker)) {
      return yield* new SandboxError({
        message: `${layout.root} holds files that are not a sandbox's. Give --dir a new or empty directory.`,
      })
    }
    yield* attempt(task, () => {
      fs.writeFileSync(path.join(layout.root, marker), "infra-sandbox keeps its files here.\n")
      for (const directory of [layout.logs, layout.ledger]) fs.mkdirSync(directory, { recursive: true })
    })
  })

/** Writes a file that only its owner can read, and gives back its path. A reader sees all of it or none. */
export const write = (file: string, content: string): Effect.Effect<string, SandboxError> =>
  attempt(`write ${file}`, () => {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 })
    fs.writeFileSync(`${file}.new`, content, { mode: 0o600 })
    fs.renameSync(`${file}.new`, file)
    return file
  })

export const remove = (target: string): Effect.Effect<void, SandboxError> =>
  attempt(`remove ${target}`, () => fs.promises.rm(target, { recursive: true, force: true, maxRetries: 3 }))
