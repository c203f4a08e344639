// What must hold inside the image. Give it to the image's `node --input-type=module` on standard input.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const filesIn = (folder) => fs.readdirSync(folder, { recursive: true }).map((path) => join(folder, path))

const isWritable = (path) => {
  try {
    fs.accessSync(path, fs.constants.W_OK)
    return true
  } catch {
    return false
  }
}

assert.notEqual(process.getuid(), 0, "the user is root")
assert.match(process.version, /^v24\./)
assert.match(fs.readFileSync("/etc/ssl/certs/ca-certificates.crt", "utf8"), /BEGIN CERTIFICATE/)
assert.deepEqual([...filesIn("/app/packages"), "/app/node_modules", "/app", "/"].filter(isWritable), [])
assert.deepEqual(
  filesIn("/app/node_modules").filter((path) => path.endsWith(".node")),
  [],
  "native code would be for the builder's platform",
)
for (const name of ["@infra/sandbox", "hyparquet", "typescript", "vitest"]) {
  assert(!fs.existsSync(join("/app/node_modules", name)), `the host does not need ${name}`)
}

// Most libraries are loaded on first use, so a start alone would not miss one.
const libraries = new Set(
  filesIn("/app/packages")
    .filter((path) => /\/dist\/.*\.js$/.test(path))
    .flatMap((path) => [
      ...fs.readFileSync(path, "utf8").matchAll(/(?:\bimport\(|^(?:import|}).* from )"([@\w][^"]*)"/gm),
    ])
    .map(([, specifier]) => specifier),
)
assert(libraries.has("@aws-sdk/client-ec2") && libraries.has("effect"))
for (const library of libraries) await import(library)

const helm = (...args) => execFileSync("helm", args, { encoding: "utf8" }).trim()
const chart = join(fs.mkdtempSync(join(tmpdir(), "chart-")), "probe")
helm("create", chart)
assert.match(helm("template", chart), /kind: Deployment/)

const helmVersion = helm("version", "--short")
console.log(`User ${process.getuid()}, Node ${process.version}, Helm ${helmVersion}; ${libraries.size} imports load`)
