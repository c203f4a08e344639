import { Kind, type KubeClient } from "@infra/core/kube"
import { Effect, Schema } from "effect"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Manifests from "../kubernetes/Manifests.js"
import { Programs } from "../programs/Programs.js"
import { cannot, SandboxError } from "../SandboxError.js"
import { Directory, logOf } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"
import * as Poll from "../system/Poll.js"
import * as Processes from "../system/Processes.js"
import { say } from "../system/Progress.js"

const files = ["platform-aws.yaml", "quickstart.yaml"]
const tenantKinds = ["Network", "Cluster"]

const Condition = Schema.Struct({ type: Schema.String, status: Schema.String, message: Schema.optional(Schema.String) })
const schema = Schema.Struct({
  status: Schema.optional(Schema.Struct({ conditions: Schema.optional(Schema.Array(Condition)) })),
})

/** Says an object's state whenever it changes, until it is Ready. */
const follow = (kube: KubeClient, { apiVersion, kind: kindName, metadata: { name } }: Manifests.Manifest) =>
  Effect.gen(function* () {
    const scope = tenantKinds.includes(kindName) ? "Namespaced" : "Cluster"
    const kind = Kind.make({ apiVersion, kind: kindName, scope, schema })
    const title = `${kindName.toLowerCase()}/${name}`
    let last: string | undefined
    const check = Effect.gen(function* () {
      const object = yield* Effect.mapError(kube.get(kind, { namespace: "default", name }), cannot(`read ${title}`))
      const ready = object?.status?.conditions?.find(({ type }) => type === "Ready")
      const state = ready?.status === "True" ? "Ready" : ready?.message
      if (state && state !== last) yield* say(`  ${title.padEnd(18)} ${state}`)
      last = state
      return ready?.status === "True"
    })
    const log = logOf(yield* Directory, "host")
    yield* Effect.mapError(
      Poll.until(check, { what: `${title} was not Ready`, limit: "4 minutes" }),
      ({ message }) => new SandboxError({ message: `${message}: ${last ?? "it has no status"}\nSee ${log}` }),
    )
  })

/** Applies the examples with kubectl, and waits until each of the product's objects in them is Ready. */
export const apply = (controlPlane: ApiServer): Effect.Effect<void, SandboxError, Directory | Programs> =>
  Effect.gen(function* () {
    const paths = yield* Effect.forEach(files, (file) => Packages.fileOf("@infra/sandbox", `dist/examples/${file}`))
    yield* say(`Applying ${files.map((file) => `examples/${file}`).join(" and ")}`)
    yield* Processes.run({
      name: "kubectl",
      program: (yield* Programs)("kubectl"),
      args: ["--kubeconfig", controlPlane.kubeconfig, "apply", ...paths.flatMap((path) => ["-f", path])],
    })
    const manifests = (yield* Effect.forEach(paths, (path) => Manifests.read(path, Manifests.Manifest))).flat()
    const ours = manifests.filter(({ apiVersion }) => apiVersion.startsWith("cloud.pingcap.com/"))
    yield* Effect.forEach(ours, (manifest) => follow(controlPlane.kube, manifest), { concurrency: "unbounded" })
  })
