import * as fs from "node:fs"
import { posix } from "node:path"
import { Either } from "effect"
import * as git from "isomorphic-git"

const maxLinks = 8

/**
 * One file of a commit, or why there is none. Nothing is ever checked out, so a link can only be followed within the
 * commit, and never to a file of this machine.
 */
export const fileAt = async (gitdir: string, commit: string, path: string): Promise<Either.Either<Buffer, string>> => {
  const repository = { fs, gitdir, cache: {} }
  const blobOf = async (oid: string) => Buffer.from((await git.readBlob({ ...repository, oid })).blob)
  // The trees from the root down to where we are, so that `..` goes where it would on a disk.
  const trees = [commit]
  const rest = path.split("/")
  let links = 0
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    if (name === "..") trees.pop()
    const oid = trees.at(-1)
    if (!oid) return Either.left("it is a link out of the repository")
    if (name === ".." || name === "." || name === "") continue
    const entry = (await git.readTree({ ...repository, oid })).tree.find((one) => one.path === name)
    if (!entry) break
    if (entry.type === "commit") return Either.left("it is in a submodule")
    if (entry.type === "tree") trees.push(entry.oid)
    else if (entry.mode === "120000") {
      const target = (await blobOf(entry.oid)).toString()
      if (posix.isAbsolute(target)) return Either.left("it is a link out of the repository")
      if (++links > maxLinks || target.length > 4096) return Either.left(`it is behind more than ${maxLinks} links`)
      rest.unshift(...target.split("/"))
    } else if (rest.length === 0) return Either.right(await blobOf(entry.oid))
    else break
  }
  return Either.left("there is no such file")
}
