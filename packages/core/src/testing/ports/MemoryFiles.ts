import { Effect, Layer, Option, Schema } from "effect"
import type { Files, Folder, RoleLoan } from "../../ports/CloudAccount.js"
import { CloudError } from "../../ports/CloudResource.js"
import { ObjectStores } from "../../ports/ObjectStores.js"
import type { World } from "../World.js"
import { change, type MemoryResource, resources, shows } from "./MemoryResources.js"

// Files are resources of the stand-in cloud, with the id `<bucket>/<name>`. They keep their bucket from being deleted.

type All = Map<string, MemoryResource>

/** Small, so that a test needs few files to see several batches. */
const batchSize = 10

export const putFile = (all: All, { bucket, prefix }: Folder, name: string, content = ""): void =>
  void all.set(`${bucket}/${prefix}/${name}`, {
    purpose: "file",
    tag: undefined,
    uses: [bucket],
    configured: true,
    settings: content,
  })

/** The content of each file in a folder or below it, by its name from there. */
export const filesIn = (all: All, { bucket, prefix }: Folder): ReadonlyMap<string, string> => {
  const inside = `${bucket}/${prefix}/`
  const found = [...all].filter(([id, { purpose }]) => purpose === "file" && id.startsWith(inside))
  return new Map(found.map(([id, { settings = "" }]) => [id.slice(inside.length), settings]))
}

const { Array: List, Boolean: Flag, String: Text, Struct, parseJson } = Schema
const decodeFolder = Schema.decodeUnknownOption(parseJson(Struct({ bucket: Text, prefix: Text })))
const decodeLoan = Schema.decodeUnknownOption(
  parseJson(Struct({ bucket: Text, identity: Text, folders: List(Struct({ prefix: Text, writable: Flag })) })),
)

/** Whether the folder lies in the identity's own, or in one that both halves of a loan have had time to open. */
export const may = (all: All, identity: string, action: "read" | "write", folder: Folder, now: number): boolean => {
  const covers = ({ bucket, prefix }: Folder) =>
    bucket === folder.bucket && `${folder.prefix}/`.startsWith(`${prefix}/`)
  const opens = (half: string) =>
    [...all.values()]
      .filter((resource) => resource.purpose === half && shows(resource, now))
      .flatMap(({ settings }) => Option.toArray(decodeLoan(settings)))
      .filter((loan) => loan.identity === identity)
      .some(({ bucket, folders }) =>
        folders.some(({ prefix, writable }) => covers({ bucket, prefix }) && (writable || action === "read")),
      )
  const own = all.get(identity)
  if (!own) return false
  return Option.exists(decodeFolder(own.settings), covers) || (opens("lending") && opens("borrowing"))
}

export const mayAssume = (all: All, { identity, role, externalId }: RoleLoan, now: number): boolean =>
  [...all.values()].some(
    (resource) =>
      resource.purpose === "role-loan" &&
      shows(resource, now) &&
      resource.settings === JSON.stringify({ identity, role, externalId }),
  )

export const filesOf = (all: All, bucket: string): Files => ({
  has: (name) => Effect.sync(() => all.has(`${bucket}/${name}`)),
  put: (name, content) =>
    change(`write a file in ${bucket}`, () => {
      const at = name.lastIndexOf("/")
      putFile(all, { bucket, prefix: name.slice(0, at) }, name.slice(at + 1), Buffer.from(content).toString("latin1"))
    }),
  removalIn: (prefix) =>
    Effect.sync(() => {
      const batch = [...filesIn(all, { bucket, prefix }).keys()].slice(0, batchSize)
      if (batch.length === 0) return undefined
      return change(`delete files in ${bucket}/${prefix}`, () => {
        for (const name of batch) all.delete(`${bucket}/${prefix}/${name}`)
      })
    }),
})

/** A stand-in for S3-compatible stores. Every bucket exists, and every key works but the one with the id `denied`. */
export const objectStores: Layer.Layer<ObjectStores, never, World> = Layer.effect(
  ObjectStores,
  Effect.map(resources, (all) => {
    const deny = () => new CloudError({ kind: "Denied", message: "the keys are not valid" })
    return ObjectStores.of({
      check: ({ keys }) => (keys.id === "denied" ? deny() : Effect.void),
      filesOf: ({ keys, bucket }) =>
        keys.id === "denied" ? { has: deny, put: deny, removalIn: deny } : filesOf(all, bucket),
    })
  }),
)
