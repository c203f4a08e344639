/** Installs what the host's package ships, as an administrator would. */

import { Effect, Schema, type Scope } from "effect"
import type { Garden } from "../gardener/Garden.js"
import { projectNamespace } from "../gardener/Kinds.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Components from "../kubernetes/Components.js"
import * as Crds from "../kubernetes/Crds.js"
import * as KubeconfigFile from "../kubernetes/KubeconfigFile.js"
import * as Manifests from "../kubernetes/Manifests.js"
import * as ServiceAccounts from "../kubernetes/ServiceAccounts.js"
import * as Webhooks from "../kubernetes/Webhooks.js"
import type { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import { type Directory, write } from "../system/Directory.js"
import * as Packages from "../system/Packages.js"

const { Array: List, NonEmptyArray, String: Text, Struct } = Schema

const name = "infra-provider"
const header = { apiVersion: Text, kind: Text, metadata: Struct({ name: Text }) }

const Crd = Struct({
  ...header,
  spec: Struct({ group: Text, names: Struct({ plural: Text }), versions: NonEmptyArray(Struct({ name: Text })) }),
})

const WebhookConfiguration = Struct({
  ...header,
  webhooks: List(Struct({ clientConfig: Struct({ service: Struct({ path: Text }) }) })),
})

const read = <A, I>(file: string, schema: Schema.Schema<A, I>) =>
  Effect.flatMap(Packages.fileOf("@infra/host", `manifests/${file}`), (path) => Manifests.read(path, schema))

/** Installs the CRDs and RBAC, and gives the path of a kubeconfig for the host's ServiceAccount. */
export const inControlPlane = (
  server: ApiServer,
): Effect.Effect<string, SandboxError, Directory | Programs | Scope.Scope> =>
  Effect.gen(function* () {
    const crds = yield* read("crds.yaml", Crd)
    yield* Manifests.apply(server, [...crds, ...(yield* read("rbac.yaml", Manifests.Manifest))])
    for (const { spec } of crds) {
      yield* Crds.served(server, { group: spec.group, version: spec.versions[0].name, plural: spec.names.plural })
    }
    yield* Components.controllerManager(server)
    const credentials = { token: yield* ServiceAccounts.tokenOf(server, { namespace: name, name }) }
    const access = { contexts: [name] as const, url: server.url, ca: server.authority.cert, credentials }
    return yield* write(`${server.directory}/host.kubeconfig`, KubeconfigFile.render(access))
  })

/** Gives the host its Role in the project, and the path of a kubeconfig with no more rights than that. */
export const inGarden = ({ server, kubeconfigFor }: Garden): Effect.Effect<string, SandboxError> =>
  Effect.gen(function* () {
    const metadata = { namespace: projectNamespace, name }
    const roles = yield* read("garden-rbac.yaml", Manifests.Manifest)
    yield* Manifests.apply(server, [
      ...roles.map((role) => ({ ...role, metadata: { ...role.metadata, namespace: projectNamespace } })),
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      {
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "RoleBinding",
        metadata,
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name },
        subjects: [{ kind: "ServiceAccount", ...metadata }],
      },
    ])
    return yield* kubeconfigFor("host", yield* ServiceAccounts.tokenOf(server, metadata))
  })

/** Points the webhook configurations at the running host, and returns once the API server calls it. */
export const webhooks = (server: ApiServer, url: string, ca: string): Effect.Effect<void, SandboxError> =>
  Effect.gen(function* () {
    const configurations = (yield* read("webhooks.yaml", WebhookConfiguration)).map((configuration) => ({
      ...configuration,
      webhooks: configuration.webhooks.map((webhook) => ({
        ...webhook,
        clientConfig: { url: url + webhook.clientConfig.service.path, caBundle: KubeconfigFile.base64(ca) },
      })),
    }))
    yield* Manifests.apply(server, configurations)
    yield* Webhooks.inForce(server, {
      types: ["admit", "validating"],
      collection: "/apis/cloud.pingcap.com/v1/accounts",
      object: {
        apiVersion: "cloud.pingcap.com/v1",
        kind: "Account",
        metadata: { name: "probe" },
        spec: { cloud: "aws", id: "123456789012" },
      },
    })
  })
