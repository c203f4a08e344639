// Installs the project outside the checkout as its users do, and takes the quickstart to Ready with those commands.
// It uses the Node and npm on PATH, and the registry for other people's libraries. From git it installs HEAD.
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { promisify } from "node:util"
import { pack, readJson } from "./workspaces.js"

process.chdir(fileURLToPath(new URL("..", import.meta.url)))

// Whatever a registry has under our names is not what is being checked, so the scope leads to one that has nothing.
const lookUps = []
const emptyRegistry = createServer((request, response) => {
  lookUps.push(request.url)
  response.writeHead(404).end()
})
await once(emptyRegistry.listen(0, "127.0.0.1").unref(), "listening")
const env = { ...process.env, "npm_config_@infra:registry": `http://127.0.0.1:${emptyRegistry.address().port}` }

const run = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout.trim()

const gitUrl = async () => `git+${pathToFileURL(".")}#${await run(".", "git", "rev-parse", "HEAD")}`

const inProject = async (dir, ...installs) => {
  fs.writeFileSync(join(dir, "package.json"), "{}")
  for (const specs of installs) await run(dir, "npm", "install", ...specs)
  return join(dir, "node_modules", ".bin")
}

/** Each installs into a folder, and gives the place of the commands. */
const forms = {
  tarballs: async (dir) => {
    await run(".", "npm", "run", "build")
    const all = pack(dir).map(({ tarball }) => tarball)
    // npm places packages by name, and asks the registry ahead for what each lacks: at the host, for the webhooks.
    const first = all.filter((tarball) => /infra-(core|webhooks|operations|serverless)-[^/]*$/.test(tarball))
    return inProject(dir, first, all)
  },
  git: async (dir) => inProject(dir, [await gitUrl()]),
  global: async (dir) => {
    const tarball = await run(dir, "npm", "pack", "--silent", await gitUrl())
    await run(dir, "npm", "install", "--global", "--prefix", dir, tarball)
    return join(dir, "bin")
  },
}

const check = async (form, dir) => {
  const bin = await forms[form](dir)
  assert.deepEqual(lookUps, [], "npm looked for our packages in a registry")
  const installed = fs.readdirSync(dir, { recursive: true })
  for (const name of ["effect", "@infra/core"]) {
    const copies = installed.filter((path) => path.endsWith(`node_modules/${name}/package.json`))
    assert.equal(copies.length, 1, `${name} is installed at: ${copies.join(", ")}`)
  }

  const provider = (...args) => run(dir, join(bin, "infra-provider"), ...args)
  const sandbox = (...args) => run(dir, join(bin, "infra-sandbox"), ...args)
  assert.equal(await provider("--version"), `infra-provider ${readJson("package.json").version}`)
  assert.match(await provider("crds"), /name: clusters\.cloud\.pingcap\.com/)
  try {
    await sandbox("up")
    const script = `${await sandbox("env")}\nkubectl wait --for=condition=Ready --timeout=60s cluster/orders`
    assert.match(await run(dir, "sh", "-ec", script), /condition met/)
  } finally {
    await sandbox("down")
  }
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(forms)
if (!chosen.every((form) => Object.hasOwn(forms, form))) {
  console.error(`Usage: node scripts/check-install.js [${Object.keys(forms).join("|")}]...`)
  process.exit(2)
}
const tools = `Node ${process.version} and npm ${await run(".", "npm", "--version")}`
for (const form of chosen) {
  const dir = fs.mkdtempSync(join(tmpdir(), "infra-install-"))
  console.log(`${form}: installing in ${dir}, which is kept on failure`)
  await check(form, dir)
  fs.rmSync(dir, { recursive: true })
  console.log(`${form}: the quickstart is Ready on ${tools}`)
}
