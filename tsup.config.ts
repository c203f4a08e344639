import { cp, readdir } from "node:fs/promises"
import { defineConfig, type Options } from "tsup"

const build = (name: string, ...entries: Array<string>): Options => ({
  name,
  entry: Object.fromEntries(entries.map((entry) => [entry, `./packages/${name}/src/${entry}.ts`])),
  outDir: `packages/${name}/dist`,
  format: "esm",
  target: "node20",
  sourcemap: true,
  clean: true,
  removeNodeProtocol: false,
  // Every bare import is a dependency that the package's own manifest declares.
  external: [/^(?!packages\/)[^./]/],
})

/** The sandbox installs the chart and applies the examples, so an installed package needs them too. */
const copySandboxFiles = async () => {
  const examples = (await readdir("examples")).filter((name) => name.endsWith(".yaml"))
  for (const name of examples) await cp(`examples/${name}`, `packages/sandbox/dist/examples/${name}`)
  await cp("charts/infra-provider", "packages/sandbox/dist/chart", { recursive: true, dereference: true })
}

export default defineConfig([
  build("core", "index", "kube/index", "runtime/index", "testing/index", "internal", "light", "kube/Spelling"),
  build("aws", "index"),
  build("gcp", "index"),
  build("gardener", "index"),
  build("webhooks", "index", "internal"),
  build("operations", "index", "internal"),
  build("serverless", "index", "internal"),
  build("gateway", "index", "doors/index", "internal"),
  build("host", "main", "Manifests"),
  { ...build("sandbox", "index", "main", "programs/Conda"), onSuccess: copySandboxFiles },
])
