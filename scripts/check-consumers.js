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

/** Gives the compiler's exit code. */
const check = (compiler, project) =>
  spawnSync(process.execPath, [`node_modules/${compiler}/bin/tsc`, "-p", project], { stdio: "inherit" }).status ?? 1

const projectOf = (name, include) => {
  const [file, compilerOptions] = [join(folder, `${name}.json`), { noEmit: true, customConditions: [] }]
  writeFileSync(file, JSON.stringify({ extends: "../tsconfig.base.json", compilerOptions, include }))
  return file
}

// What users copy must also compile with TypeScript 5, which many of them have.
process.exitCode =
  check("typescript", projectOf("users", [".", "../examples/*/src"])) ||
  check("typescript-native", projectOf("host", ["../packages/host/src"])) ||
  check("typescript-native", "bench")
