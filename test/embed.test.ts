import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join, relative } from "node:path"
import { Effect } from "effect"
import { afterAll, beforeAll, expect, test } from "vitest"
import { parse } from "yaml"
import { newAuthority, newServer } from "../packages/core/test/support/Certificates.js"
import { untilReady } from "./support/Quickstart.js"
import { eventually, kubectl, pathTo, run, sandbox, start } from "./support/Sandbox.js"

const root = pathTo("")
const dir = mkdtempSync(join(tmpdir(), "infra-embed-"))
const npm = (cwd, ...args) => run("npm", ["--offline", ...args], { cwd })
const workspaces = ["-w", "@infra/core", "-w", "@infra/webhooks"]

afterAll(() => rmSync(dir, { recursive: true }))

beforeAll(async () => {
  cpSync(pathTo("examples/embed"), dir, { recursive: true })
  await run(process.execPath, [pathTo("node_modules/typescript-native/bin/tsc"), "-b", pathTo("packages/webhooks")])
  const tarballs = JSON.parse(await npm(root, "pack", "--json", "--pack-destination", dir, ...workspaces))
  // Tests reach no registry, so the libraries that our manifests ask for are copied from the checkout's own install.
  const needed = (await npm(root, "ls", "--parseable", "--all", "--omit=dev", ...workspaces)).trim().split("\n")
  for (const path of [
    ...needed,
    ...["typescript", "@types/node", "undici-types"].map((name) => pathTo(`node_modules/${name}`)),
  ]) {
    const place = relative(root, path).replace(/^packages\/\w+\//, "")
    if (/^node_modules\/(?!@infra)/.test(place)) cpSync(path, join(dir, place), { recursive: true })
  }
  // npm looks up a peer dependency even when it is installed, unless it is given as a file.
  const peers = JSON.parse(await npm(dir, "pack", "--json", "--ignore-scripts", pathTo("node_modules/effect")))
  await npm(dir, "rebuild", "--ignore-scripts")
  await npm(dir, "install", ...[...tarballs, ...peers].map(({ filename }) => `./${filename}`))
})

test("the packed library satisfies the example, with no cloud SDK and nothing of the checkout", async () => {
  const installed = await npm(dir, "ls", "--parseable", "--all")
  expect(installed).toContain("@infra/webhooks")
  expect(installed).not.toMatch(/@aws|smithy|google/)
  expect(readFileSync(join(dir, "package-lock.json"), "utf8")).not.toContain('"link"')
})

test("it compiles against the packed declarations, and its unit tests pass", async () => {
  const output = await npm(dir, "test")
  expect(output).toMatch(/ApiKey create: tried \d\d fault points/)
  expect(output).toMatch(/pass 2\n.*fail 0/)
})

const freePort = () =>
  new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address()
      server.close(() => resolve(port))
    })
  })

test("it runs against the sandbox with only its generated permissions", async ({ onTestFinished }) => {
  const authority = await Effect.runPromise(newAuthority("embed"))
  const { certificate, key } = await Effect.runPromise(newServer(authority, ["localhost"]))
  for (const folder of ["certs", "keys"]) mkdirSync(join(dir, folder))
  const files = { "ca.crt": authority.certificate, "certs/tls.crt": certificate, "certs/tls.key": key }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text)
  const port = await freePort()
  const manifests = await run(process.execPath, ["dist/src/manifests.js", `https://localhost:${port}`, "ca.crt"], {
    cwd: dir,
  })
  await kubectl.apply(manifests)
  onTestFinished(() => kubectl.remove(manifests))
  await kubectl("wait", "--for=condition=Established", "crd/apikeys.keys.example.com")
  await kubectl("create", "serviceaccount", "api-keys")
  await kubectl(
    "create",
    "clusterrolebinding",
    "api-keys",
    "--clusterrole=api-keys",
    "--serviceaccount=default:api-keys",
  )
  const kubeconfig = parse(readFileSync(sandbox.env.KUBECONFIG, "utf8"))
  kubeconfig.users[0].user = { token: (await kubectl("create", "token", "api-keys")).trim() }
  writeFileSync(join(dir, "kubeconfig"), JSON.stringify(kubeconfig))

  const service = start(process.execPath, ["dist/src/main.js"], {
    cwd: dir,
    env: { KUBECONFIG: "kubeconfig", WEBHOOK_PORT: `${port}` },
  })
  onTestFinished(() => service.child.kill("SIGKILL"))
  const reports = parse(readFileSync(join(dir, "api-key.yaml"), "utf8"))
  await eventually(() =>
    expect(kubectl.dryRun({ ...reports, spec: { scopes: ["admin"] } })).rejects.toThrow(/only in a namespace labelled/),
  )
  await kubectl.apply(reports)
  const { metadata, spec, status } = await untilReady("apikey/reports")
  expect([spec.team, status.secretName, readdirSync(join(dir, "keys"))]).toEqual([
    "default",
    "reports-token",
    [`${metadata.uid}.json`],
  ])

  await kubectl("delete", "apikey/reports")
  expect(existsSync(join(dir, "keys", `${metadata.uid}.json`))).toBe(false)
  service.child.kill("SIGTERM")
  expect(await service.ended).toMatchObject({ code: 0, stderr: "" })
  expect((await kubectl.get("lease/api-keys")).spec.holderIdentity).toBe("")
})
