/** Installs the product's Helm chart, as an administrator would. */

import { readdir, readFile } from "node:fs/promises"
import * as path from "node:path"
import { Effect, Schema, type Scope } from "effect"
import * as Yaml from "yaml"
import type { Garden } from "../gardener/Garden.js"
import { projectNamespace } from "../gardener/Kinds.js"
import { type ApiServer, goVariables } from "../kubernetes/ApiServer.js"
import * as Components from "../kubernetes/Components.js"
import * as Crds from "../kubernetes/Crds.js"
import * as Manifests from "../kubernetes/Manifests.js"
import * as ServiceAccounts from "../kubernetes/ServiceAccounts.js"
import * as Webhooks from "../kubernetes/Webhooks.js"
import { Programs } from "../programs/Programs.js"
import { attempt, type SandboxError } from "../SandboxError.js"
import { Directory, write } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"
import * as Poll from "../system/Poll.js"
import * as Processes from "../system/Processes.js"

const name = "infra-provider"

/** The release, and so also its Deployment and its Lease. */
export const release = { namespace: name, name }

/** The Secret that `admitToGarden` makes. Its key `visitor` is for the roles. */
export const gardenSecret = "garden"

export const location: Effect.Effect<string, SandboxError> = Packages.fileOf("@infra/sandbox", "dist/chart")

const Definition = Schema.Struct({
  spec: Schema.Struct({ group: Schema.String, versions: Schema.NonEmptyArray(Schema.Struct({ name: Schema.String })) }),
})

/** Runs `helm install`, and returns when the chart's kinds are served. */
export const install = (
  server: ApiServer,
  values: unknown,
): Effect.Effect<void, SandboxError, Directory | Programs | Scope.Scope> =>
  Effect.gen(function* () {
    const file = yield* write(path.join((yield* Directory).run, "host", "values.yaml"), Yaml.stringify(values))
    const chart = yield* location
    const flags = Processes.flags({
      kubeconfig: server.kubeconfig,
      namespace: release.namespace,
      "create-namespace": true,
      values: file,
    })
    const program = (yield* Programs)("helm")
    yield* Processes.run({ name: "helm", program, args: ["install", name, chart, ...flags], env: goVariables })
    const folder = path.join(chart, "generated", "crds")
    for (const file of yield* attempt(`read ${chart}`, () => readdir(folder)))
      for (const { spec } of yield* Manifests.read(path.join(folder, file), Definition))
        yield* Crds.served(server, { group: spec.group, version: spec.versions[0].name, plural: path.parse(file).name })
    yield* Components.controllerManager(server)
  })

/** Applies the chart's RBAC in the garden's project, and gives the host a kubeconfig with no more rights than that. */
export const admitToGarden = (server: ApiServer, garden: Garden): Effect.Effect<void, SandboxError> =>
  Effect.gen(function* () {
    const manifests = yield* Manifests.read(path.join(yield* location, "garden", "rbac.yaml"), Manifests.Manifest)
    yield* Manifests.apply(
      garden.server,
      manifests.map((one) => ({ ...one, metadata: { ...one.metadata, namespace: projectNamespace } })),
    )
    const kubeconfigOf = Effect.fnUntraced(function* (user: string, name: string) {
      const token = yield* ServiceAccounts.tokenOf(garden.server, { namespace: projectNamespace, name })
      const file = yield* garden.kubeconfigFor(user, token)
      return yield* attempt(`read ${file}`, () => readFile(file, "utf8"))
    })
    const stringData = {
      kubeconfig: yield* kubeconfigOf("host", name),
      visitor: yield* kubeconfigOf("visitor", `${name}-visitor`),
    }
    const metadata = { namespace: release.namespace, name: gardenSecret }
    yield* Manifests.apply(server, [{ apiVersion: "v1", kind: "Secret", metadata, stringData }])
  })

/** Returns once the API server calls the webhooks, and trusts their certificate. */
export const awaitWebhooks = (server: ApiServer): Effect.Effect<void, SandboxError> => {
  const account = {
    apiVersion: "cloud.pingcap.com/v1",
    kind: "Account",
    metadata: { name: "probe" },
    spec: { cloud: "aws", id: "123456789012" },
  }
  const collection = "/apis/cloud.pingcap.com/v1/accounts"
  return Effect.zipRight(
    Poll.until(
      Effect.map(
        server.send(`${collection}?dryRun=All`, { method: "POST", body: JSON.stringify(account) }),
        ({ status }) => status === 201,
      ),
      { what: `the ${server.name} did not admit an Account`, limit: "30 seconds" },
    ),
    Webhooks.inForce(server, { types: ["admit", "validating"], collection, object: account }),
  )
}
