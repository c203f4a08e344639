import { Crd, type Json } from "@infra/core"
import { configurationsOf } from "@infra/webhooks"
import * as Admission from "./Admission.js"
import * as Rules from "./chart/Rules.js"
import * as Values from "./chart/Values.js"
import { kinds } from "./Kinds.js"

const name = "infra-provider"
const rbac = "rbac.authorization.k8s.io"

export const crds = (): ReadonlyArray<Json.JsonObject> => kinds.map(Crd.manifest)

/** It names no namespace, so that it can be applied to any project's. */
const gardenRbac = (name: string, rules: object) => [
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name }, automountServiceAccountToken: false },
  { apiVersion: `${rbac}/v1`, kind: "Role", metadata: { name }, rules },
  {
    apiVersion: `${rbac}/v1`,
    kind: "RoleBinding",
    metadata: { name },
    roleRef: { apiGroup: rbac, kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", name }],
  },
]

const chartOf = (version: string) => ({
  apiVersion: "v2",
  name,
  description: "A Kubernetes control plane that runs TiDB as a service",
  type: "application",
  version,
  appVersion: version,
  // The first in which a preStop hook can sleep without a shell.
  kubeVersion: ">=1.30.0-0",
  keywords: ["tidb", "database", "operator", "gardener"],
})

/** The documents of each of the chart's files that derive from the code, by its path in the chart. */
export const chartFiles = (version: string): Readonly<Record<string, ReadonlyArray<Json.JsonObject>>> => {
  const configurations = configurationsOf(Admission.routes, { name, clientConfig: (path) => ({ path }) })
  return {
    "Chart.yaml": [chartOf(version)],
    "values.schema.json": [Values.schema],
    "garden/rbac.yaml": [...gardenRbac(name, Rules.garden), ...gardenRbac(`${name}-visitor`, Rules.gardenVisitor)],
    "generated/rules.yaml": [Rules.controlPlane],
    "generated/operations.yaml": [Rules.operations],
    "generated/webhooks.yaml": [Object.fromEntries(configurations.map(({ kind, webhooks }) => [kind, webhooks]))],
    ...Object.fromEntries(kinds.map((kind) => [`generated/crds/${kind.plural}.yaml`, [Crd.manifest(kind)]])),
  }
}
