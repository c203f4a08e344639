import * as fs from "node:fs"
import { mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { Http, messageOf, timestamp } from "@infra/core/internal"
import { Effect, Either, Redacted, Runtime } from "effect"
import * as git from "isomorphic-git"
import { checkSize } from "./Pack.js"
import { GitError, type GitPort, type Origin } from "./Port.js"
import { fileAt } from "./Tree.js"

// No program is run, so no URL, ref, hook or attribute of a repository can become a command.

const limits = { maxBytes: 32 << 20, timeout: "1 minute" } as const

const hints: Readonly<Record<number, string>> = {
  3: "; give the URL that it redirects to, which mostly ends in .git",
  4: "; check the URL, and the Secret that spec.secretRef names",
}

const refusal = (message: string) => new GitError({ message })

const httpFor = ({ login }: Origin, signal: AbortSignal, runtime: Runtime.Runtime<never>): git.HttpClient => ({
  request: async ({ url, method, headers, body }) => {
    const basic = login && Buffer.from(`${login.username}:${Redacted.value(login.password)}`).toString("base64")
    const request = Http.send({
      ...limits,
      method: method === "POST" ? "POST" : "GET",
      url: new URL(url),
      headers: { accept: "*/*", ...headers, ...(basic ? { authorization: `Basic ${basic}` } : {}) },
      bytes: body && new Uint8Array(await buffer(body)),
    })
    const reply = Either.getOrThrowWith(
      await Runtime.runPromise(runtime, Effect.either(request), { signal }),
      ({ message }) => refusal(message),
    )
    const { status } = reply
    if (status !== 200) throw refusal(`it answered ${status}${hints[Math.floor(status / 100)] ?? ""}`)
    const whole = async function* () {
      yield reply.body
    }
    return { url, statusCode: status, statusMessage: "OK", headers: Object.fromEntries(reply.headers), body: whole() }
  },
})

/** The library's own words for a wrong answer quote it, and whatever is at the URL is not ours to publish. */
const explain = (cause: unknown): string => {
  if (cause instanceof git.Errors.SmartHttpError || cause instanceof git.Errors.ParseError) return "it is no git server"
  if (cause instanceof git.Errors.NotFoundError && cause.data.what === "HEAD")
    return "its default branch does not exist; make another one the default"
  return messageOf(cause).slice(0, 300)
}

const attempt = <A>(origin: Origin, work: (http: git.HttpClient) => Promise<A>) =>
  Effect.flatMap(Effect.runtime<never>(), (runtime) =>
    Effect.tryPromise({
      try: (signal) => work(httpFor(origin, signal, runtime)),
      catch: (cause) => refusal(`Cannot read ${origin.repository}: ${explain(cause)}`),
    }),
  )

const isLocal = ({ repository }: Origin) => repository.startsWith("file:")

const localDirOf = ({ repository }: Origin) => {
  const gitdir = [".git", "."]
    .map((part) => join(fileURLToPath(repository), part))
    .find((dir) => fs.existsSync(join(dir, "HEAD")))
  if (!gitdir) throw refusal("there is no repository")
  return gitdir
}

const refOf = ({ branch }: Origin) => `refs/heads/${branch}`

const noBranch = ({ branch }: Origin): never => {
  throw refusal(`it has no branch ${branch}`)
}

export const headOf: GitPort["headOf"] = (origin) =>
  attempt(origin, async (http) => {
    const ref = refOf(origin)
    if (isLocal(origin)) return git.resolveRef({ fs, gitdir: localDirOf(origin), ref }).catch(() => noBranch(origin))
    const refs = await git.listServerRefs({ http, url: origin.repository, prefix: ref })
    return refs.find((one) => one.ref === ref)?.oid ?? noBranch(origin)
  })

/** A folder for one fetch. Nothing is kept between two, so nothing can rot or grow. */
const scratch = (origin: Origin) =>
  Effect.acquireRelease(
    attempt(origin, () => mkdtemp(join(tmpdir(), "infra-config-"))),
    (folder) =>
      Effect.ignoreLogged(Effect.tryPromise(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }))),
  )

/** The library stores a pack before it opens it, which is the one chance to look at it. */
const wary: git.PromiseFsClient = {
  promises: {
    ...fs.promises,
    writeFile: async (file: string, content: Uint8Array | string, options?: fs.WriteFileOptions) => {
      if (file.endsWith(".pack")) checkSize(Buffer.from(content))
      await fs.promises.writeFile(file, content, options)
    },
  },
}

const fetchInto = (origin: Origin, gitdir: string) =>
  attempt(origin, async (http) => {
    await git.init({ fs, gitdir, bare: true })
    const wanted = { url: origin.repository, ref: refOf(origin), singleBranch: true, depth: 1 }
    return (await git.fetch({ fs: wary, http, gitdir, ...wanted })).fetchHead ?? noBranch(origin)
  })

export const read: GitPort["read"] = (origin, path) =>
  Effect.gen(function* () {
    const gitdir = yield* isLocal(origin) ? attempt(origin, async () => localDirOf(origin)) : scratch(origin)
    const sha = yield* isLocal(origin) ? headOf(origin) : fetchInto(origin, gitdir)
    return yield* attempt(origin, async () => {
      const { author, committer } = (await git.readCommit({ fs, gitdir, oid: sha })).commit
      const name = `${author.name} <${author.email}>`.replace(/\p{C}/gu, "").slice(0, 256)
      // A commit can claim any time, and the API server takes none past the year 9999.
      const time = timestamp(Math.min(Math.max(committer.timestamp || 0, 0), 2 ** 37) * 1000)
      return { commit: { sha, author: name, time }, file: await fileAt(gitdir, sha, path) }
    })
  }).pipe(Effect.scoped)
