// Checks which way imports run: between packages, between core's layers, and to libraries.
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative, sep } from "node:path"
import { pathToFileURL } from "node:url"
import ts from "typescript"

/** The packages of ours that each may import. */
const siblings = {
  core: [],
  aws: ["core"],
  gcp: ["core"],
  gardener: ["core"],
  webhooks: ["core"],
  operations: ["core", "webhooks"],
  serverless: ["core", "webhooks"],
  gateway: ["core", "webhooks", "serverless"],
  host: ["core", "aws", "gcp", "gardener", "webhooks", "operations", "serverless", "gateway"],
  sandbox: ["core"],
}

/** A layer of core may import itself and those of a lower rank. */
const ranks = {
  kube: 0,
  runtime: 1,
  api: 2,
  ports: 3,
  controllers: 4,
  layers: 4,
  testing: 5,
  "index.ts": 5,
  "internal.ts": 5,
  "light.ts": 5,
}

const cloudSdk = /^(@(aws-sdk|google-cloud|googleapis)\/|google-auth-library$)/
const cloudName = /["'`](aws|gcp|azure|alicloud)["'`]/

export const libraryOf = (specifier) => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/")

const isHeavy = (specifier) => specifier.startsWith("@infra/") && specifier !== "@infra/core/internal/light"

const relativeProblem = (name, [layer], target) => {
  if (target[0] === "..") return "leaves its package's source"
  const upward = name === "core" && target[0] !== layer && !(ranks[target[0]] < ranks[layer])
  return upward ? `runs from ${layer} to ${target[0]}` : undefined
}

const libraryProblem = (name, manifest, specifier) => {
  const library = libraryOf(specifier)
  if (library.startsWith("@infra/") && !siblings[name]?.includes(library.slice("@infra/".length))) {
    return `is not allowed in @infra/${name}`
  }
  if (cloudSdk.test(library) && !["aws", "gcp", "sandbox"].includes(name)) return "is a cloud SDK"
  const declared = { ...manifest.dependencies, ...manifest.peerDependencies }
  return library in declared ? undefined : "is not a dependency of the package"
}

/** What is wrong with one source file, given as a path within its package's `src`. */
export const problemsOf = (name, manifest, path, text) => {
  const place = path.split(sep)
  const problems = ts.preProcessFile(text, true, true).importedFiles.flatMap(({ fileName }) => {
    if (fileName.startsWith("node:")) return []
    if (name === "gateway" && place[0] === "doors" && isHeavy(fileName)) {
      return [`the import of ${fileName} loads more than the doors may`]
    }
    const problem = fileName.startsWith(".")
      ? relativeProblem(name, place, join(dirname(path), fileName).split(sep))
      : libraryProblem(name, manifest, fileName)
    return problem ? [`the import of ${fileName} ${problem}`] : []
  })
  if (name === "core" && place[0] === "controllers" && cloudName.test(text)) problems.push("a controller names a cloud")
  return problems
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  for (const name of readdirSync("packages")) {
    const manifest = JSON.parse(readFileSync(join("packages", name, "package.json"), "utf8"))
    const source = join("packages", name, "src")
    for (const path of readdirSync(source, { recursive: true }).filter((file) => file.endsWith(".ts"))) {
      for (const problem of problemsOf(name, manifest, path, readFileSync(join(source, path), "utf8"))) {
        console.error(`${relative(".", join(source, path))}: ${problem}`)
        process.exitCode = 1
      }
    }
  }
}
