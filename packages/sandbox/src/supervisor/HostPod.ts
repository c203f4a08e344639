/**
 * Turns one of the chart's Deployments into a command, as a kubelet would. Only what a machine without containers forces is
 * changed: volumes become folders, listeners keep to loopback, and the pod's identities are handed over by other means.
 */

import { mkdir, readFile } from "node:fs/promises"
import * as path from "node:path"
import { Kind, Kube, type Ref } from "@infra/core/kube"
import { Effect, Record as Records, Schema } from "effect"
import * as Yaml from "yaml"
import { hostAccessKey, quotasAccessKey } from "../aws/Aws.js"
import type { Role } from "../control/Protocol.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import type { Container } from "../kubernetes/Containers.js"
import * as KubeconfigFile from "../kubernetes/KubeconfigFile.js"
import * as ServiceAccounts from "../kubernetes/ServiceAccounts.js"
import { Pod } from "../kubernetes/Workloads.js"
import { attempt, cannot, SandboxError } from "../SandboxError.js"
import * as Environment from "../shoot/Environment.js"
import * as Mounts from "../shoot/Mounts.js"
import { Directory, remove, write } from "../system/Directory.js"
import type { Variables } from "../system/Processes.js"
import { loopback } from "../system/Sockets.js"
import { release } from "./Chart.js"

export type Name = "host" | Role

/** Of its Deployment, and of its Lease. */
export const refOf = (name: Name): Ref => ({
  ...release,
  name: name === "host" ? release.name : `${release.name}-${name}`,
})

/** Who each is in the clouds. The others are nobody there. */
const identities: { readonly [N in Name]?: { readonly aws: string; readonly gcp: string } } = {
  host: { aws: hostAccessKey, gcp: "sandbox-host" },
  manager: { aws: hostAccessKey, gcp: "sandbox-host" },
  "quota-exporter": { aws: quotasAccessKey, gcp: "sandbox-quotas" },
}

interface Prepared {
  readonly args: ReadonlyArray<string>
  readonly env: Variables
  readonly readinessUrl: string
}

const Deployment = Kind.make({
  apiVersion: "apps/v1",
  kind: "Deployment",
  schema: Schema.Struct({ spec: Schema.Struct({ template: Pod.schema }) }),
})

const Section = Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown }))
const decodeConfig = Schema.decodeUnknownSync(Schema.Struct({ webhooks: Section, gcp: Section }), {
  onExcessProperty: "preserve",
})

const onLoopback = (text: string) => text.replace(/(^|-bind-address=):(\d+)$/, `$1${loopback}:$2`)

/** Gives a function that turns a path in the container into the one on this machine, and leaves other text alone. */
const mount = (pod: Pod, { volumeMounts = [] }: Container, root: string) =>
  Effect.gen(function* () {
    yield* remove(root)
    const folders = new Map<string, { readonly folder: string; readonly scratch: boolean }>()
    for (const { name, mountPath } of volumeMounts) {
      const folder = path.join(root, name)
      yield* attempt(`make ${folder}`, () => mkdir(folder, { recursive: true }))
      const files = yield* Mounts.contentOf(pod, pod.spec.volumes?.find((one) => one.name === name) ?? { name })
      for (const [file, content] of files) yield* write(path.join(folder, file), content)
      folders.set(mountPath, { folder, scratch: files.size === 0 })
    }
    // Below an empty /tmp there is nothing to find, and the values may well name this machine's own.
    return (text: string): string => {
      for (const [mountPath, { folder, scratch }] of folders) {
        const within = text === mountPath || (!scratch && text.startsWith(`${mountPath}/`))
        if (within) return folder + text.slice(mountPath.length)
      }
      return text
    }
  })

const adaptConfig = (file: string, relocate: (text: string) => string, accessToken = "nobody") =>
  attempt(`read ${file}`, async () => {
    const revive = (key: unknown, value: unknown) =>
      typeof value !== "string" ? value : /bindAddress$/i.test(`${key}`) ? onLoopback(value) : relocate(value)
    const config = decodeConfig(Yaml.parse(await readFile(file, "utf8"), revive))
    return Yaml.stringify({ ...config, gcp: { ...config.gcp, accessToken } })
  })

const kubeconfigOf = (server: ApiServer, { spec }: Pod, name: Name) =>
  Effect.gen(function* () {
    const token = yield* ServiceAccounts.tokenOf(server, { ...release, name: spec.serviceAccountName ?? "default" })
    const access = { url: server.url, ca: server.authority.cert, credentials: { token } }
    const text = KubeconfigFile.render({ ...access, contexts: [release.name] })
    return yield* write(path.join(server.directory, `${name}.kubeconfig`), text)
  })

const readinessUrlOf = ({ readinessProbe, ports }: Container) => {
  const { port, path = "/" } = readinessProbe?.httpGet ?? {}
  return `http://${loopback}:${ports?.find(({ name }) => name === port)?.containerPort ?? port}${path}`
}

/** Reads the Deployment and all that it mounts, as they are now. */
export const prepare = (server: ApiServer, name: Name): Effect.Effect<Prepared, SandboxError, Directory> =>
  Effect.gen(function* () {
    const deployment = yield* server.kube.live.get(Deployment, refOf(name))
    const container = deployment?.spec.template.spec.containers[0]
    if (!container) return yield* new SandboxError({ message: `the Deployment ${refOf(name).name} is not installed` })
    const pod = { ...deployment.spec.template, metadata: deployment.metadata }
    const directory = path.join((yield* Directory).run, name)
    const relocate = yield* mount(pod, container, path.join(directory, "volumes"))
    const variables = yield* Environment.of(pod, container)
    const args = yield* Effect.forEach(container.args ?? [], (given) => {
      const arg = Environment.expand(given, variables)
      const [, file] = /^--config=(.*)$/.exec(arg) ?? []
      if (!file) return Effect.succeed(onLoopback(arg))
      return adaptConfig(relocate(file), relocate, identities[name]?.gcp).pipe(
        Effect.flatMap((text) => write(path.join(directory, "config.yaml"), text)),
        Effect.map((adapted) => `--config=${adapted}`),
      )
    })
    return {
      args: [...args, `--kubeconfig=${yield* kubeconfigOf(server, pod, name)}`],
      env: { ...Records.map(variables, relocate), AWS_ACCESS_KEY_ID: identities[name]?.aws ?? "SANDBOXNOBODY0000000" },
      readinessUrl: readinessUrlOf(container),
    }
  }).pipe(
    // An upgrade that has just returned must be seen.
    Effect.provideService(Kube, { ...server.kube, ...server.kube.live }),
    Effect.mapError((error) => (error instanceof SandboxError ? error : cannot("start the chart's pod")(error))),
  )
