import * as Yaml from "yaml"

/** A stand-in for somebody's Helm chart, with the names and labels of the real one and none of its containers. */
export interface Chart {
  readonly name: string
  readonly version: string
  readonly files: Readonly<Record<string, string>>
}

const namespace = "{{ .Release.Namespace }}"
const rbac = "rbac.authorization.k8s.io"

const documents = (...objects: ReadonlyArray<object>) =>
  objects.map((object) => Yaml.stringify(object, { lineWidth: 0, aliasDuplicateObjects: false })).join("---\n")

const accountOf = (name: string) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } })

const workload = (
  kind: "Deployment" | "DaemonSet",
  name: string,
  component: string,
  { annotations, ...pod }: { readonly annotations?: object; readonly [field: string]: unknown } = {},
) => {
  const labels = { "app.kubernetes.io/name": "{{ .Chart.Name }}", "app.kubernetes.io/component": component }
  const containers = [{ name: component, image: "{{ .Values.image }}" }]
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace, labels },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers, terminationGracePeriodSeconds: 0, ...pod } },
    },
  }
}

const chart = (name: string, version: string, files: Chart["files"]): Chart => ({
  name,
  version,
  files: {
    "Chart.yaml": documents({ apiVersion: "v2", name, version, description: `A stand-in for ${name}` }),
    "values.yaml": documents({ image: `stand-in.invalid/${name}:${version}` }),
    ...files,
  },
})

const operator = "tidb-controller-manager"
const role = `{{ .Release.Name }}:${operator}`

/** As upstream's, it has no CRDs. */
export const tidbOperator: Chart = chart("tidb-operator", "v1.6.6", {
  "templates/operator.yaml": documents(
    workload("Deployment", operator, "controller-manager", { serviceAccountName: operator }),
    accountOf(operator),
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRole",
      metadata: { name: role },
      rules: [{ apiGroups: ["pingcap.com"], resources: ["*"], verbs: ["*"] }],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: role },
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", name: operator, namespace }],
    },
  ),
})

const certificates = "chaos-mesh-webhook-certs"
const authority = "{{ b64enc $authority.Cert }}"

/** As upstream's, it makes up another certificate each time that it is rendered, and restarts its pods for that. */
export const chaosMesh = (crds: ReadonlyArray<string>): Chart =>
  chart("chaos-mesh", "2.8.3", {
    ...Object.fromEntries(crds.map((crd, i) => [`crds/${i}.yaml`, crd])),
    "templates/chaos-mesh.yaml": `{{ $authority := genCAWithKey "stand-in" 365 (genPrivateKey "ecdsa") }}\n${documents(
      { apiVersion: "v1", kind: "Secret", metadata: { name: certificates, namespace }, data: { "ca.crt": authority } },
      workload("Deployment", "chaos-controller-manager", "controller-manager", {
        annotations: { rollme: "r{{ randAlphaNum 5 }}" },
        volumes: [{ name: "certificates", secret: { secretName: certificates } }],
      }),
      workload("DaemonSet", "chaos-daemon", "chaos-daemon", { tolerations: [{ operator: "Exists" }] }),
      {
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: "ValidatingWebhookConfiguration",
        metadata: { name: "chaos-mesh-validation" },
        webhooks: [
          {
            name: "stand-in.chaos-mesh.org",
            clientConfig: { caBundle: authority, service: { name: "chaos-mesh-controller-manager", namespace } },
            rules: [{ apiGroups: ["chaos-mesh.org"], apiVersions: ["*"], operations: ["CREATE"], resources: ["*"] }],
            // No pod here could answer, so it is never called.
            matchConditions: [{ name: "never", expression: "false" }],
            failurePolicy: "Fail",
            sideEffects: "None",
            admissionReviewVersions: ["v1"],
          },
        ],
      },
    )}`,
  })

export const observabilityAgent: Chart = chart("prometheus", "29.27.0", {
  "templates/agent.yaml": documents(workload("Deployment", "{{ .Release.Name }}-prometheus-server", "server")),
})
