// Compiles what uses the libraries: the host, the examples, the benchmarks, and the TypeScript in the docs.
// A block whose first line is `// Name.ts` is that file, for later ones to import.
import { spawnSync } from "node:child_process"
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"

const folder = ".docs"
rmSync(folder, { recursive: true, force: true })
mkdirSync(folder)

for (const page of ["docs/library.md", "docs/testing.md", "docs/runtime.md"]) {
  const text = readFileSync(page, "utf8")
  for (const { 1: code, index } of text.matchAll(/^```ts\n(.*?)^```$/gms)) {
    const line = text.slice(0, index).split("\n").length
    writeFileSync(
      join(folder, /^\/\/ ([\w.]+\.ts)\n/.exec(code)?.[1] ?? `${basename(page, ".md")}-line-${line}.ts`),
      code,
    )
  }
}

const config = {
  extends: "../tsconfig.base.json",
  compilerOptions: { noEmit: true, customConditions: [] },
  include: [".", "../packages/host/src", "../examples/*/src"],
}
writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config))
const tsc = (project) =>
  spawnSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", project], { stdio: "inherit" }).status ?? 1
process.exitCode = tsc(folder) || tsc("bench")
