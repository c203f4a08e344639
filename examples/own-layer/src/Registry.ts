import { link, readFile, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { type CloudDriver, CloudError, type CloudResource } from "@infra/core"
import { Effect } from "effect"

const attempt = <A>(call: () => Promise<A>) =>
  Effect.tryPromise({
    try: call,
    catch: (cause) => new CloudError({ kind: "Unavailable", message: `${cause}`, cause }),
  })

const orNone = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? undefined : Promise.reject(error))

/** A range's entry in the registry, which here is a folder with a file for each range. The file holds the owner tag. */
const reservation = (folder: string, cidr: string): CloudResource => {
  const file = join(folder, cidr.replace("/", "_"))
  const remove = (path: string) => attempt(() => rm(path, { force: true }))
  return {
    purpose: "address-range",
    noun: "reservation",
    wanted: cidr,
    consistencyWindow: 0,
    uniqueName: true,
    holdsData: false,
    observe: () =>
      Effect.map(
        attempt(() => readFile(file, "utf8").catch(orNone)),
        (tag) =>
          tag === undefined ? [] : [{ id: cidr, tag, updates: () => Effect.succeed([]), delete: remove(file) }],
      ),
    // A link appears whole or not at all, and never replaces somebody else's.
    create: ({ name, tag }) => {
      const draft = join(folder, `.${name}`)
      const reserve = attempt(() => writeFile(draft, tag).then(() => link(draft, file)))
      return Effect.as(Effect.ensuring(reserve, Effect.ignore(remove(draft))), cidr)
    },
  }
}

/** The same cloud, where a network's range is reserved before it is built and released after it is gone. */
export const withRegistry = (driver: CloudDriver, folder: string): CloudDriver => ({
  ...driver,
  open: (access) =>
    Effect.map(driver.open(access), (account) => ({
      ...account,
      network: (spec) => {
        const blueprint = account.network(spec)
        return { ...blueprint, resources: [reservation(folder, spec.cidr), ...blueprint.resources] }
      },
    })),
})
