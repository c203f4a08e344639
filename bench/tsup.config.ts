import { defineConfig } from "tsup"

export default defineConfig({
  entry: ["bench/**/main.ts", "bench/**/*.main.ts"],
  outDir: "bench/dist",
  format: "esm",
  target: "node20",
  sourcemap: true,
  clean: true,
  silent: true,
  removeNodeProtocol: false,
  // The packages are measured as they are built, and as their users get them.
  external: [/^(?!bench\/)[^./]/],
})
