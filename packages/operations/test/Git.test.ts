// Against repositories that git itself has made, read from the disk and from git's own upload-pack over HTTP.

import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { pathToFileURL } from "node:url"
import { Effect, Either, Redacted } from "effect"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { headOf, read } from "../src/config/git/Client.js"

const root = mkdtempSync(join(tmpdir(), "infra-git-"))
const repository = join(root, "the config")
const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1" }
const git = (args, more = {}) => execFileSync("git", args, { cwd: repository, env, ...more })

const links = {
  "inside.yaml": "teams/../teams/shop.yaml",
  "teams/up.yaml": "../config.yaml",
  folder: "teams",
  "absolute.yaml": join(root, "secret"),
  "out.yaml": "../secret",
  "teams/deep.yaml": "../../secret",
  "loop.yaml": "loop.yaml",
}

const server = createServer(async (request, response) => {
  const [, name, rest] = /^\/(\w+)(.*)$/.exec(request.url)
  if (name === "moved") return response.writeHead(301, { location: `/r${rest}` }).end()
  if (name === "page") return response.end("a private page")
  if (request.headers.authorization !== `Basic ${btoa("reader:hush")}`) return response.writeHead(401).end()
  const isListing = request.method === "GET"
  const more = { input: await buffer(request), env: { ...env, GIT_PROTOCOL: request.headers["git-protocol"] } }
  const body = git(["upload-pack", "--stateless-rpc", ...(isListing ? ["--advertise-refs"] : []), "."], more)
  const preamble = isListing && !request.headers["git-protocol"] ? "001e# service=git-upload-pack\n0000" : ""
  response.writeHead(200, { "content-type": `application/x-git-upload-pack-${isListing ? "advertisement" : "result"}` })
  response.end(Buffer.concat([Buffer.from(preamble), body]))
})

beforeAll(async () => {
  mkdirSync(join(repository, "teams"), { recursive: true })
  writeFileSync(join(root, "secret"), "hush")
  git(["init", "--quiet", "--initial-branch=main"])
  const commit = () =>
    git(["-c", "user.name=Équipe Ops", "-c", "user.email=ops@example.com", "commit", "--quiet", "--message=x"])
  for (const text of ["first", "second"]) {
    writeFileSync(join(repository, "config.yaml"), text)
    git(["add", "."])
    commit()
  }
  git(["branch", "main-old", "HEAD~"])
  writeFileSync(join(repository, "teams/shop.yaml"), "shop")
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(repository, name))
  git(["add", "."])
  git(["update-index", "--add", "--cacheinfo", `160000,${"a".repeat(40)},vendor`])
  commit()
  git(["gc", "--quiet"])
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve))
})

afterAll(() => {
  server.close().closeAllConnections()
  rmSync(root, { recursive: true })
})

const login = { username: "reader", password: Redacted.make("hush") }
const urlOf = (name) => `http://127.0.0.1:${server.address().port}/${name}`
const failureOf = (effect) => Effect.runPromise(Effect.map(Effect.flip(effect), ({ message }) => message))

describe.each([
  ["a folder", () => ({ repository: pathToFileURL(repository).href, branch: "main" })],
  ["a server", () => ({ repository: urlOf("r"), branch: "main", login })],
])("from %s", (_, originOf) => {
  const fileAt = async (path, branch = "main") =>
    `${Either.merge((await Effect.runPromise(read({ ...originOf(), branch }, path))).file)}`

  test("the newest commit of the branch is read, with its author", async () => {
    const sha = git(["rev-parse", "main"]).toString().trim()
    expect(await Effect.runPromise(headOf(originOf()))).toBe(sha)
    const { commit } = await Effect.runPromise(read(originOf(), "config.yaml"))
    expect(commit).toMatchObject({ sha, author: "Équipe Ops <ops@example.com>" })
    expect([await fileAt("config.yaml"), await fileAt("config.yaml", "main-old")]).toEqual(["second", "first"])
    expect(await failureOf(headOf({ ...originOf(), branch: "mai" }))).toContain("it has no branch mai")
  })

  test.each([
    ["inside.yaml", "shop"],
    ["folder/up.yaml", "second"],
    ["absolute.yaml", "it is a link out of the repository"],
    ["out.yaml", "it is a link out of the repository"],
    ["folder/deep.yaml", "it is a link out of the repository"],
    ["loop.yaml", "it is behind more than 8 links"],
    ["vendor/config.yaml", "it is in a submodule"],
    ["teams", "there is no such file"],
    ["config.yaml/x", "there is no such file"],
  ])("%s gives: %s", async (path, wanted) => expect(await fileAt(path)).toBe(wanted))
})

test("a commit that is small to fetch and huge to open is refused before it is opened", async () => {
  const text = (input, ...args) => git(args, { input }).toString().trim()
  // Each is nearly the other, so git sends one whole and the rest as deltas.
  const blobs = ["a", "b", "c"].map((end) =>
    text(Buffer.concat([Buffer.alloc(48 << 20), Buffer.from(end)]), "hash-object", "-w", "--stdin"),
  )
  const tree = text(blobs.map((oid, i) => `100644 blob ${oid}\tdump-${i}.sql\n`).join(""), "mktree")
  git(["branch", "huge", text("x", "-c", "user.name=Ops", "-c", "user.email=ops@example.com", "commit-tree", tree)])
  expect(await failureOf(read({ repository: urlOf("r"), branch: "huge", login }, "config.yaml"))).toContain(
    "over 128 MiB",
  )
})

test("a wrong address says what is wrong, and quotes nothing that is there", async () => {
  const at = (repository) => failureOf(headOf({ repository, branch: "main" }))
  expect(await at(urlOf("r"))).toMatch(/it answered 401; check/)
  expect(await at(urlOf("moved"))).toMatch(/it answered 301; give the URL/)
  expect(await at(urlOf("page"))).toMatch(/: it is no git server$/)
  expect(await at(pathToFileURL(root).href)).toMatch(/there is no repository$/)
})
