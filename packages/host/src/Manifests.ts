import { Controllers, Crd, Election, type Json, Rbac } from "@infra/core"
import { kinds } from "@infra/core/internal"
import { Gardener } from "@infra/gardener"
import { Admission, configurationsOf } from "@infra/webhooks"

/** Of the namespace, the ServiceAccount and all else that the manifests hold. */
export const name = "infra-provider"
const rbac = "rbac.authorization.k8s.io"

/** What a cluster needs before the host can run against it, by file name. */
export const manifests = (): Readonly<Record<string, ReadonlyArray<Json.JsonObject>>> => ({
  "crds.yaml": kinds.map(Crd.manifest),
  "rbac.yaml": [
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: name } },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRole",
      metadata: { name },
      rules: Rbac.rules([
        ...kinds.map(Rbac.read),
        ...[...Controllers.all, ...Admission.routes].flatMap(({ permissions }) => permissions),
      ]),
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace: name }],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "Role",
      metadata: { name: `${name}-leader-election`, namespace: name },
      rules: Rbac.rules(Election.permissions),
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "RoleBinding",
      metadata: { name: `${name}-leader-election`, namespace: name },
      roleRef: { apiGroup: rbac, kind: "Role", name: `${name}-leader-election` },
      subjects: [{ kind: "ServiceAccount", name, namespace: name }],
    },
  ],
  "garden-rbac.yaml": [
    { apiVersion: `${rbac}/v1`, kind: "Role", metadata: { name }, rules: Rbac.rules(Gardener.permissions) },
  ],
  "webhooks.yaml": configurationsOf(Admission.routes, {
    name,
    clientConfig: (path) => ({ service: { name, namespace: name, path } }),
  }),
})
