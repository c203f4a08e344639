// Runs a program that a check needs: the one on PATH, or else one that is installed on first use, without root.
// It uses the sandbox's installer, so build first.

import { execFileSync, spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect } from "effect"
import { isProgram, prefixForChecks } from "../packages/sandbox/dist/programs/Conda.js"

const fromConda = async (name, packages) =>
  path.join(await Effect.runPromise(prefixForChecks(name, packages, process.env)), "bin")

/** Fills the program's folder on first use. `unpack` gets apt's tools and a scratch folder, and leaves the program last. */
const withApt = (name, unpack) => {
  const bin = path.join(import.meta.dirname, "..", "node_modules", ".cache", name)
  if (isProgram(path.join(bin, name))) return bin
  console.error(`Unpacking ${name} from the system's package archive (once)`)
  fs.mkdirSync(bin, { recursive: true })
  const cwd = fs.mkdtempSync(`${bin}/`)
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" })
  // Lists of our own, as the system's may be stale and only root can refresh them.
  const apt = (tool, ...args) => run(tool, "-o", `Dir::State::Lists=${cwd}`, "-o", `Dir::Cache=${cwd}`, ...args)
  const extract = (...packages) => {
    apt("apt-get", "download", ...packages)
    for (const file of fs.readdirSync(cwd)) if (file.endsWith(".deb")) run("dpkg-deb", "--extract", file, "files")
    return path.join(cwd, "files")
  }
  try {
    apt("apt-get", "update")
    unpack({ apt, extract, bin })
    return bin
  } finally {
    fs.rmSync(cwd, { recursive: true, force: true })
  }
}

/** Takes one program out of the first of these packages that the system's archive has. */
const fromApt = (name, packages) =>
  withApt(name, ({ apt, extract, bin }) => {
    const offered = packages.find((each) => apt("apt-cache", "policy", each).match(/^ +Candidate: \d/m))
    fs.renameSync(path.join(extract(offered ?? packages[0]), "usr", "bin", name), path.join(bin, name))
  })

/** Takes a server out of its package, with the libraries that this system lacks, behind a script that finds them. */
const serverFromApt = (name) =>
  withApt(name, ({ apt, extract, bin }) => {
    const plan = apt("apt-get", "install", "--simulate", "--no-install-recommends", name)
    const root = path.join(bin, "root")
    fs.rmSync(root, { recursive: true, force: true })
    fs.renameSync(extract(name, ...(plan.match(/(?<=^Inst )lib\S+/gm) ?? [])), root)
    const script = [
      "#!/bin/sh",
      'root="$(dirname "$0")/root"',
      `LD_LIBRARY_PATH="$root/usr/lib/$(uname -m)-linux-gnu" exec "$root/usr/sbin/${name}" "$@"`,
    ]
    fs.writeFileSync(path.join(bin, name), `${script.join("\n")}\n`, { mode: 0o755 })
  })

const installers = new Map([
  // conda-forge's Prometheus lacks it. Before Debian 13 it is part of the server's package.
  ["promtool", async () => fromApt("promtool", ["promtool", "prometheus"])],
  ["haproxy", async () => serverFromApt("haproxy")],
  // Without shellcheck on its PATH, actionlint silently skips the workflows' scripts.
  ["actionlint", () => fromConda("actionlint", ["actionlint=1.7.12", "shellcheck=0.11.0"])],
])

const fail = (message, code = 1) => {
  console.error(message)
  process.exit(code)
}

const which = process.argv[2] === "--which"
const [name, ...args] = process.argv.slice(which ? 3 : 2)
const install = installers.get(name)
if (!install) fail(`Usage: node scripts/program.js [--which] ${[...installers.keys()].join("|")} [arguments]`, 2)

// apt's answers are read in English.
process.env.LC_ALL = "C"
const directories = (process.env.PATH ?? "").split(path.delimiter).filter(Boolean)
const bin =
  directories.find((directory) => isProgram(path.join(directory, name))) ??
  (await install().catch(({ message }) => fail(`${message}\nCannot install ${name}. Put it on PATH, then try again.`)))

// For a caller that must be the program's parent.
if (which) {
  console.log(path.join(bin, name))
  process.exit(0)
}

const env = { ...process.env, PATH: [bin, ...directories].join(path.delimiter) }
const { error, status } = spawnSync(path.join(bin, name), args, { env, stdio: "inherit" })
if (error) fail(`Cannot run ${path.join(bin, name)}: ${error.message}`)
process.exit(status ?? 1)
