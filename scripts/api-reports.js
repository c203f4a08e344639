// Each entry point's public API, from the declarations that `npm run build` wrote.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor"

const reportOf = (folder, types) => {
  const scratch = mkdtempSync(join(tmpdir(), "infra-api-"))
  const compilerOptions = { module: "NodeNext", target: "ES2023", strict: true, skipLibCheck: true }
  const silent = { default: { logLevel: "none" } }
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve(folder, "package.json"),
    configObject: {
      projectFolder: resolve(folder),
      mainEntryPointFilePath: resolve(folder, types),
      compiler: { overrideTsconfig: { compilerOptions, files: [resolve(folder, types)] } },
      // Types that are reachable without being exported are part of the promise too.
      apiReport: {
        enabled: true,
        reportFileName: "report",
        reportFolder: scratch,
        reportTempFolder: scratch,
        includeForgottenExports: true,
      },
      messages: {
        extractorMessageReporting: silent,
        tsdocMessageReporting: silent,
        compilerMessageReporting: { default: { logLevel: "error" } },
      },
      newlineKind: "lf",
    },
  })
  const { succeeded } = Extractor.invoke(config, {
    localBuild: true,
    messageCallback: (message) => (message.handled = message.logLevel !== "error"),
  })
  if (!succeeded) throw new Error(`The declarations of ${folder} do not compile`)
  const report = readFileSync(join(scratch, "report.api.md"), "utf8")
  rmSync(scratch, { recursive: true })
  return report.replace(/^ *\/\/ (@public|\(undocumented\)|\(No @packageDocumentation).*\n/gm, "")
}

/** Pairs of a path and its text. */
export const apiReports = () =>
  readdirSync("packages").flatMap((name) => {
    const folder = join("packages", name)
    const { exports } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"))
    return Object.entries(exports)
      .filter(([entry, { types }]) => types && !entry.startsWith("./internal"))
      .map(([entry, { types }]) => [
        join(folder, "api", `${entry === "." ? "index" : entry}.api.md`),
        reportOf(folder, types),
      ])
  })
