import { Jobs, Toml } from "@infra/core/internal"
import { Redacted } from "effect"
import type { Export, ServerlessImport } from "../api/Jobs.js"
import { folder, type Tool } from "./Workload.js"

/** Kubernetes would put a variable's value in the place of `$(NAME)`. */
const verbatim = (text: string) => text.replaceAll("$", () => "$$")

const { causeOf, failureIn, saysSuccess } = Jobs.Ending

export const dumpling: Tool<Export> = {
  designOf: ({ format, compression, filter }, { endpoint, user, uri }, images) => ({
    image: images.dumpling,
    command: [
      "/dumpling",
      `--host=${endpoint.service}`,
      `--port=${endpoint.port}`,
      `--user=${user}`,
      "--password=$(PASSWORD)",
      `--ca=${folder}/ca.crt`,
      `--output=${verbatim(uri)}`,
      `--filetype=${format.toLowerCase()}`,
      ...(compression === "Gzip" ? ["--compress=gzip"] : []),
      // A filter replaces Dumpling's own, which leaves the accounts out.
      ...[...(filter?.length ? filter : ["*.*"]), ...Jobs.systemSchemas.map((schema) => `!${schema}.*`)].map(
        (rule) => `--filter=${verbatim(rule)}`,
      ),
      "--threads=2",
    ],
  }),
  failureOf: (remains) =>
    remains.exitCode === 0 && !remains.disruption
      ? undefined
      : { reason: "ExportFailed", message: `Dumpling's pod ${causeOf(remains)}. Some files may have been written` },
}

const config = "config.toml"

export const lightning: Tool<ServerlessImport> = {
  designOf: (spec, { endpoint, user, password, uri }, images) => {
    const { tables, sqlMode, files } = Jobs.loadingOf(spec, uri)
    const text = Toml.render({
      ...tables,
      // Its checks ask PD, which a tenant cannot reach.
      lightning: { "check-requirements": false, "region-concurrency": 1 },
      tidb: {
        host: endpoint.service,
        port: endpoint.port,
        user,
        password: Redacted.value(password),
        tls: "cluster",
        "sql-mode": sqlMode,
      },
      security: { "ca-path": `${folder}/ca.crt` },
      checkpoint: { enable: false },
      "tikv-importer": { backend: "tidb" },
    })
    return {
      image: images.lightning,
      command: ["/tidb-lightning", `--config=${folder}/${config}`, "--log-file=-"],
      files: { [config]: text + files },
    }
  },
  // Lightning exits 0 when it is stopped, and also when it finds nothing to load.
  failureOf: (remains) => {
    const failed = failureIn(remains)
    if (failed?._tag === "Failed") return failed
    if (!saysSuccess(remains))
      return { reason: "Interrupted", message: `Lightning's pod ${causeOf(remains)}. Some rows may have been loaded` }
    const nothing =
      "No file matches the format, routes and filter. Without routes, files are named <database>.<table>[.<number>].<format>"
    return remains.output?.includes("restore table completed") ? undefined : { reason: "NoDataFiles", message: nothing }
  },
}
