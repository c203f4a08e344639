// `npm start` and `npm test`: installs and builds what is missing or stale, then runs the sandbox or the tests.
// It has no dependencies, because in a fresh clone it runs before any are there.

import { spawn } from "node:child_process"
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { constants } from "node:os"
import * as path from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

const targets = new Map([
  // The sandbox cleans up after itself however it ends, so it stays in our process group and shares our fate.
  ["start", { command: ["packages/sandbox/bin/infra-sandbox.js", "run"], detached: false }],
  ["test", { command: ["node_modules/vitest/vitest.mjs", "run"], detached: true }],
  ["bench", { command: ["bench/dist/main.js"], detached: true }],
  ["soak", { command: ["bench/dist/soak/main.js"], detached: true }],
  // For CI, whose other checks come first. A plain `npm ci` there would be repeated by `npm test`.
  ["install", {}],
  // For `npm run build`, so that `npm test` need not build again.
  ["build", {}],
])

/** Signals the step under way, and says whether anything of it was left to signal. */
let signalStep = () => false
/** The first signal that we were sent. */
let interruption

const signalGroup = (leader, signal) => {
  try {
    return process.kill(-leader, signal)
  } catch {
    return false
  }
}

const codeOf = (signal) => 128 + constants.signals[signal]

/** Runs one step, and exits if it fails. A detached one has a process group of its own, which ends with it. */
const run = async (program, args, { failure, detached = true, stdout = process.stderr }) => {
  const child = spawn(program, args, { detached, stdio: ["ignore", stdout, "inherit"] })
  signalStep = (signal) => (detached ? signalGroup(child.pid, signal) : child.kill(signal))
  const code = await new Promise((resolve) => {
    child.on("exit", (code, signal) => resolve(code ?? codeOf(signal)))
    child.on("error", (error) => {
      console.error(`Cannot run ${program}: ${error.message}`)
      resolve(1)
    })
  })
  for (let tries = 0; tries < 10 && signalStep("SIGTERM"); tries++) await sleep(50)
  signalStep("SIGKILL")
  if (interruption) process.exit(codeOf(interruption))
  if (code === 0) return
  if (failure) console.error(failure)
  process.exit(code)
}

/** What `tsc -b` writes beside the build. It knows by itself whether that is stale, and is slow to write it again. */
const declarations = /\/dist\/.*\.(d\.ts|d\.ts\.map|tsbuildinfo)$/

const filesIn = (place) => {
  if (!fs.existsSync(place) || declarations.test(place)) return []
  return fs.statSync(place).isDirectory()
    ? fs.readdirSync(place).flatMap((name) => filesIn(path.join(place, name)))
    : [place]
}

const digestOf = (places) =>
  places
    .flatMap(filesIn)
    .sort()
    .reduce((hash, file) => hash.update(`${file}\0`).update(fs.readFileSync(file)), createHash("sha256"))
    .digest("hex")

/** Runs `step` unless it has finished before with these inputs, and its outputs are still what it made. */
const unlessFresh = async (name, { inputs, outputs }, step) => {
  const stamp = path.join("node_modules", ".cache", `launch-${name}`)
  const before = digestOf(inputs)
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === before + digestOf(outputs)) return
  fs.rmSync(stamp, { force: true })
  await step()
  fs.mkdirSync(path.dirname(stamp), { recursive: true })
  fs.writeFileSync(stamp, before + digestOf(outputs))
}

const install = () =>
  unlessFresh("install", { inputs: ["package-lock.json"], outputs: [] }, () => {
    console.error("Installing dependencies")
    const args = ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"]
    return run("npm", args, { failure: "npm ci failed. Check the network and npm's registry, then try again." })
  })

const build = () => {
  const inPackages = (name) => fs.readdirSync("packages").map((directory) => path.join("packages", directory, name))
  const settings = ["package-lock.json", "tsup.config.ts", "tsconfig.json", "tsconfig.base.json"]
  const inputs = [...settings, "examples", "charts", ...inPackages("src"), ...inPackages("package.json")]
  return unlessFresh("build", { inputs, outputs: inPackages("dist") }, () => {
    console.error("Building")
    for (const file of inPackages("dist").flatMap(filesIn)) fs.rmSync(file)
    return run("node_modules/.bin/tsup", ["--silent", "--no-clean"], {
      failure: "The build failed. Run npx tsup to see why.",
    })
  })
}

const [name, ...args] = process.argv.slice(2)
const target = targets.get(name)
const [major, minor] = process.versions.node.split(".").map(Number)
if (!target) {
  console.error("Usage: node scripts/launch.js start|test|bench|soak|install|build [arguments]")
  process.exit(2)
}
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`This is Node ${process.versions.node}. Install Node 20.19 or later, then try again.`)
  process.exit(1)
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => {
    interruption ??= signal
    signalStep(signal)
  })
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)))
if (name !== "build") await install()
if (name !== "install") await build()
if (target.command?.[0].startsWith("bench/")) {
  await run("node_modules/.bin/tsup", ["--config", "bench/tsup.config.ts"], { failure: "bench/ failed to build." })
}
// Only the command itself has stdout, which may be read by a program.
if (target.command)
  await run(process.execPath, [...target.command, ...args], { detached: target.detached, stdout: process.stdout })
