import { hash } from "node:crypto"
import { readdir, readFile } from "node:fs/promises"
import * as path from "node:path"
import type { Json } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import * as Yaml from "yaml"
import * as Br from "../br/Kinds.js"
import * as Chaos from "../chaos/Kinds.js"
import * as Crds from "../kubernetes/Crds.js"
import { Programs } from "../programs/Programs.js"
import { attempt, type SandboxError } from "../SandboxError.js"
import type { Settings } from "../Settings.js"
import { Directory, write } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Processes from "../system/Processes.js"
import * as TidbCluster from "../tidb/TidbCluster.js"
import * as Charts from "./Charts.js"

/** A chart repository on loopback, which also serves the CRDs that TiDB Operator's chart lacks. */
export interface Repository {
  readonly url: string
  /** The host's `addOns`, with every source here. */
  readonly settings: Json.JsonObject
}

/**
 * We write none of these fields, and an API server would refuse them once they are cut. They are over half of TidbCluster's
 * schema, which costs each data plane more CPU than the rest of its start.
 */
const unusedFields = /^( +)(?:pdms|pump|tiproxy|additionalContainers|initContainers):\n(?:\1 .*\n)+/gm

const crdOf = (foreign: Crds.Foreign) =>
  Effect.flatMap(Crds.upstreamOf(foreign), (file) =>
    file
      ? attempt(`read ${file}`, async () => (await readFile(file, "utf8")).replace(unusedFields, ""))
      : Effect.succeed(Yaml.stringify(Crds.permissive(foreign))),
  )

/** Packages the charts with Helm itself, and gives the repository's files by their paths. */
const publish = (charts: ReadonlyArray<Charts.Chart>) =>
  Effect.gen(function* () {
    const root = path.join((yield* Directory).run, "charts")
    const [sources, packaged] = [path.join(root, "sources"), path.join(root, "packaged")]
    const program = (yield* Programs)("helm")
    for (const { name, files } of charts) {
      for (const [file, text] of Object.entries(files)) yield* write(path.join(sources, name, file), text)
    }
    const folders = charts.map(({ name }) => path.join(sources, name))
    yield* Processes.run({ name: "helm", program, args: ["package", ...folders, "--destination", packaged] })
    yield* Processes.run({ name: "helm", program, args: ["repo", "index", packaged] })
    return yield* attempt(`read ${packaged}`, async () => {
      const read = async (name: string) => [`/${name}`, await readFile(path.join(packaged, name))] as const
      return new Map<string, Buffer>(await Promise.all((await readdir(packaged)).map(read)))
    })
  })

export const serve: Effect.Effect<Repository, SandboxError, Directory | Programs | Settings | Scope.Scope> = Effect.gen(
  function* () {
    const charts = {
      "tidb-operator": Charts.tidbOperator,
      "chaos-mesh": Charts.chaosMesh(yield* Effect.forEach(Chaos.crds, crdOf)),
      "o11y-agent": Charts.observabilityAgent,
    }
    const files = yield* publish(Object.values(charts))
    const documents = yield* Effect.forEach([TidbCluster.crd, ...Br.crds], crdOf)
    const crds = Buffer.from(documents.map((text) => text.replace(/^(---\n)?/, "---\n")).join(""))
    // The stand-in for Argo CD reads a folder in Git as the one file at <repository>/<commit>/<path>.
    const git = { commit: hash("sha1", crds), path: "crds" }
    files.set("/crd.yaml", crds).set(`/git/${git.commit}/${git.path}`, crds)
    const url = yield* Http.serve((request) => {
      const body = files.get(request.url ?? "")
      return Effect.succeed(body ? { status: 200, headers: {}, body } : Http.json(404, { message: "no such file" }))
    })
    const entryOf = ({ name, version }: Charts.Chart) => ({ chart: { repository: url, location: name, version } })
    const manifest = {
      location: `${url}/crd.yaml`,
      sha256: hash("sha256", crds),
      git: { repository: `${url}/git`, ...git },
    }
    const install = {
      "tidb-operator": { ...entryOf(charts["tidb-operator"]), manifests: [manifest] },
      "chaos-mesh": entryOf(charts["chaos-mesh"]),
      "o11y-agent": entryOf(charts["o11y-agent"]),
    }
    // For a program other than the host that runs our controllers.
    yield* write(
      path.join((yield* Directory).run, "charts", "tidb-operator.json"),
      JSON.stringify(install["tidb-operator"]),
    )
    return { url, settings: { helm: (yield* Programs)("helm"), install } }
  },
)
