import { createReadStream } from "node:fs"
import { readdir, realpath, stat } from "node:fs/promises"
import * as path from "node:path"
import { ConfigText, messageOf } from "@infra/core/internal"
import { Effect, Predicate } from "effect"
import { Output } from "../Output.js"
import { type Parsed, parse } from "./Documents.js"
import { maxBytes } from "./Limits.js"

interface Read extends Parsed {
  /** In the order of reading, those that could not be read too. */
  readonly files: ReadonlyArray<string>
}

const stdin = "<stdin>"

const reasons: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EACCES: "it may not be read",
}

const unreadable = (file: string, error: unknown): Parsed => {
  const known = Predicate.hasProperty(error, "code") ? reasons[String(error.code)] : undefined
  return { documents: [], findings: [{ severity: "error", file, message: known ?? messageOf(error) }] }
}

/** A pipe has no size to ask for, so the bytes are counted as they come. */
const textOf = async (stream: AsyncIterable<Uint8Array>): Promise<string> => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  for await (const chunk of stream) {
    size += chunk.length
    if (size > maxBytes) throw new Error(`it is larger than ${maxBytes / 2 ** 20} MiB`)
    chunks.push(chunk)
  }
  return ConfigText.textOf(Buffer.concat(chunks))
}

/** As with kubectl, a link to a folder is not followed. Hidden entries are editors' and tools'. */
const filesIn = async (folder: string, recursive: boolean): Promise<ReadonlyArray<string>> => {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !name.startsWith("."))
  const found = entries
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((entry) => {
      const inner = path.join(folder, entry.name)
      if (entry.isDirectory()) return recursive ? filesIn(inner, true) : []
      return /\.(ya?ml|json)$/i.test(entry.name) ? [inner] : []
    })
  return (await Promise.all(found)).flat()
}

const filesAt = async (given: string, recursive: boolean): Promise<ReadonlyArray<string>> => {
  if (/^https?:\/\//.test(given)) throw new Error("a URL is not fetched; pipe its content to -f -")
  if (given === "-" || !(await stat(given)).isDirectory()) return [given]
  const files = await filesIn(given, recursive)
  if (files.length > 0) return files
  throw new Error(`the folder has no .yaml, .yml or .json file${recursive ? "" : "; -R reads the folders in it"}`)
}

/** Reads files, folders, and `-` for standard input. A file that is named twice is read once. */
export const read = (
  paths: ReadonlyArray<string>,
  { recursive = false }: { readonly recursive?: boolean | undefined } = {},
): Effect.Effect<Read, never, Output> =>
  Effect.flatMap(Output, ({ input }) =>
    Effect.promise(async () => {
      const results = new Map<string, Parsed>()
      const seen = new Set<string>()
      const readOne = async (file: string) => {
        const [name, real] = file === "-" ? [stdin, file] : [file, await realpath(file).catch(() => file)]
        if (seen.has(real)) return
        seen.add(real)
        const parsed = await textOf(file === "-" ? input : createReadStream(file)).then(
          (text) => parse(name, text),
          (error: unknown) => unreadable(name, error),
        )
        results.set(name, parsed)
      }
      for (const given of paths) {
        const files = await filesAt(given, recursive).catch(
          (error) => void results.set(given, unreadable(given, error)),
        )
        for (const file of files ?? []) await readOne(file)
      }
      return {
        files: [...results.keys()],
        documents: [...results.values()].flatMap(({ documents }) => documents),
        findings: [...results.values()].flatMap(({ findings }) => findings),
      }
    }),
  )
