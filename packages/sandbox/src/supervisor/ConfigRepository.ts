import * as fs from "node:fs"
import * as path from "node:path"
import { Effect } from "effect"
import { attempt, type SandboxError } from "../SandboxError.js"
import { Directory } from "../system/Directory.js"

const first = "# The config of every Cluster. Push a change, and the config manager serves it.\ndefaults: {}\n"

/** Makes a bare git repository whose branch `main` has an empty cluster config, and gives its path. */
export const make: Effect.Effect<string, SandboxError, Directory> = Effect.flatMap(Directory, ({ run }) =>
  attempt("make the config repository", async () => {
    const git = await import("isomorphic-git")
    const repository = { fs, gitdir: path.join(run, "cluster-config.git") }
    await git.init({ ...repository, bare: true, defaultBranch: "main" })
    const oid = await git.writeBlob({ ...repository, blob: Buffer.from(first) })
    const tree = await git.writeTree({
      ...repository,
      tree: [{ mode: "100644", path: "cluster-config.yaml", oid, type: "blob" }],
    })
    const author = { name: "infra-sandbox", email: "sandbox@example.invalid" }
    await git.commit({
      ...repository,
      ref: "refs/heads/main",
      message: "Begin with the built-in config",
      author,
      tree,
      parent: [],
    })
    return repository.gitdir
  }),
)
