/** The JSON Schema of the chart's values. It refuses every key that it does not name. */

import type { Json } from "@infra/core"
import { Record as Records, SchemaAST } from "effect"
import { Settings } from "../Config.js"
import { Count, PositiveDuration, Switch } from "../Values.js"

type Shape = Json.JsonObject

const flag: Shape = { type: "boolean" }
const text: Shape = { type: "string" }
const matching = (pattern: string): Shape => ({ type: "string", pattern: `^(${pattern})$` })
const orEmpty = (pattern: string) => matching(`${pattern}|`)
const oneOf = (...choices: ReadonlyArray<string>): Shape => ({ type: "string", enum: choices })
const integer = (minimum: number, maximum: number): Shape => ({ type: "integer", minimum, maximum })
const list = (items: Shape): Shape => ({ type: "array", items })
const map = (values: Shape): Shape => ({ type: "object", additionalProperties: values })

const struct = (required: Record<string, Shape>, optional: Record<string, Shape> = {}): Shape => ({
  type: "object",
  additionalProperties: false,
  ...(Records.isEmptyRecord(required) ? {} : { required: Object.keys(required) }),
  properties: { ...required, ...optional },
})

/** A piece of a Kubernetes object, which the API server checks. */
const passedOn: Shape = { type: "object" }

const label = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
const objectName = "[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"
const toggle = struct({ enabled: flag })
const port = integer(1024, 65535)
const secretKey = struct({ name: orEmpty(objectName), key: matching("[-._a-zA-Z0-9]+") })
const prometheusDuration = matching("([0-9]+(ms|[smhdwy]))+")
const quantities = map({ type: ["string", "number"] })

/** What other values set, and what is secret and so must not be in a ConfigMap. */
const notInConfig = [
  "metrics",
  "health",
  "webhooks",
  "leaderElection.enabled",
  "leaderElection.namespace",
  "gardener.kubeconfigPath",
  "gcp.accessToken",
  "clusterConfig.token",
  "observability.clientSecret",
  "tracing.headers",
  ...["bindAddress", "certDir", "gateway.namespace", "gateway.serviceAccount", "notifier.token"].map(
    (key) => `serverless.${key}`,
  ),
  ...["bindAddress", "certDir"].map((key) => `operations.proxy.${key}`),
  ...["namespace", "bindAddress", "webhookBindAddress", "certDir", "token"].map(
    (key) => `operations.configManager.${key}`,
  ),
]

/** The host reads every scalar as text, whereas Helm keeps YAML's types. */
const configAt = (ast: SchemaAST.AST, path: ReadonlyArray<string>): Shape => {
  if (ast === Switch.ast) return flag
  if (ast === Count.ast) return integer(1, 99_999)
  if (ast === PositiveDuration.ast) return matching("(([0-9]+\\.?[0-9]*|\\.[0-9]+)([num]s|[smhd]))+")
  switch (ast._tag) {
    case "StringKeyword":
      return text
    case "Transformation":
      return configAt(ast.from, path)
    case "Refinement":
      return { ...configAt(ast.from, path), ...(ast.annotations[SchemaAST.JSONSchemaAnnotationId] as Shape) }
    case "Union":
      // Each union is an optional setting, with null and undefined after it.
      return configAt(ast.types[0], path)
    case "TupleType":
      return list(ast.rest[0] ? configAt(ast.rest[0].type, path) : {})
    case "TypeLiteral": {
      if (ast.indexSignatures[0]) return map(configAt(ast.indexSignatures[0].type, [...path, "*"]))
      const [required, optional]: [Record<string, Shape>, Record<string, Shape>] = [{}, {}]
      for (const { name, type, isOptional } of ast.propertySignatures) {
        const below = [...path, String(name)]
        const into = isOptional || name === "installation" ? optional : required
        if (!notInConfig.includes(below.join("."))) into[String(name)] = configAt(type, below)
      }
      return struct(required, optional)
    }
    default:
      throw new Error(`the setting ${path.join(".")} has no form in the chart's values`)
  }
}

const webhooks = struct({
  enabled: flag,
  failurePolicy: oneOf("Fail", "Ignore"),
  timeoutSeconds: integer(1, 30),
  url: orEmpty("https://[^/?#@ ]+/?"),
  certificate: struct(
    {
      source: oneOf("host", "certManager", "secret"),
      secretName: orEmpty(objectName),
      caBundle: { type: "string", pattern: "^$|-----BEGIN CERTIFICATE-----" },
    },
    { issuerRef: struct({}, { name: matching(objectName), kind: text, group: text }) },
  ),
})

const monitoring = struct({
  serviceMonitor: struct(
    { enabled: flag, interval: prometheusDuration, scrapeTimeout: prometheusDuration },
    { labels: map(text), relabelings: list(passedOn), metricRelabelings: list(passedOn) },
  ),
  rules: struct(
    { enabled: flag, disabled: list(text), runbookUrl: text },
    { labels: map(text), annotations: map(text), alertLabels: map(text) },
  ),
  dashboard: struct({ enabled: flag, namespace: orEmpty(label) }, { labels: map(text), annotations: map(text) }),
})

const resources = struct({}, { requests: quantities, limits: quantities })

const extras = {
  extraEnv: list(struct({ name: text }, { value: text, valueFrom: passedOn })),
  extraVolumes: list(passedOn),
  extraVolumeMounts: list(passedOn),
}

const role = (
  ports: Record<string, Shape> = {},
  own: Record<string, Shape> = {},
  morePorts: Record<string, Shape> = {},
) =>
  struct(
    { enabled: flag, replicas: integer(0, 100), ports: struct({ metrics: port, health: port, ...ports }, morePorts) },
    { resources, serviceAccountAnnotations: map(text), auditPath: text, ...extras, ...own },
  )

const operations = struct({
  prober: role(),
  proxy: role({ proxy: port }, { tlsSecretName: orEmpty(objectName), proxyFrom: list(passedOn) }),
  quotaExporter: role(),
  infraExporter: role(),
  chaos: role(),
  configManager: role({ config: port, pushes: port }, { pushesFrom: list(passedOn), namespace: orEmpty(label) }),
  manager: role(
    { grpc: port },
    {
      tlsSecretName: orEmpty(objectName),
      grpcFrom: list(passedOn),
      serviceType: oneOf("ClusterIP", "NodePort", "LoadBalancer"),
      serviceAnnotations: map(text),
    },
    { workload: port },
  ),
})

/** Helm drops a key that is set to null, so the optional ones are those that the templates can do without. */
export const schema: Shape = {
  $schema: "http://json-schema.org/draft-07/schema#",
  ...struct(
    {
      image: struct({
        repository: matching("[a-zA-Z0-9][-._a-zA-Z0-9]*(:[0-9]+/[-._a-z0-9]+)?(/[-._a-z0-9]+)*"),
        tag: orEmpty("[_a-zA-Z0-9][-._a-zA-Z0-9]{0,127}"),
        digest: orEmpty("sha256:[0-9a-f]{64}"),
        pullPolicy: oneOf("Always", "IfNotPresent", "Never"),
      }),
      replicas: integer(0, 100),
      config: configAt(Settings.ast, []),
      configStorage: oneOf("ConfigMap", "Secret"),
      secrets: struct({
        gardenKubeconfig: secretKey,
        gardenVisitorKubeconfig: secretKey,
        observabilityClientId: secretKey,
        observabilityClientSecret: secretKey,
        clusterConfigToken: secretKey,
        tracingHeaders: secretKey,
      }),
      watchNamespace: orEmpty(label),
      gitops: toggle,
      observabilityAgent: toggle,
      pprof: toggle,
      log: struct({ level: oneOf("debug", "info", "warn", "error"), format: oneOf("json", "text") }),
      ports: struct({ webhooks: port, metrics: port, health: port }),
      crds: struct({ install: flag }),
      serviceAccount: struct({ create: flag, name: orEmpty(objectName) }, { annotations: map(text) }),
      workloadIdentity: struct({
        aws: struct({ roleArn: orEmpty("arn:aws[-a-z]*:iam::[0-9]{12}:role/.+") }),
        gcp: struct({ serviceAccount: orEmpty("[^@ ]+@[^@ ]+\\.gserviceaccount\\.com") }),
      }),
      rbac: struct({
        create: flag,
        secretNamespaces: list(matching(label)),
        argoCdNamespaces: list(matching(label)),
        userRoles: struct({ create: flag, aggregate: flag }),
      }),
      webhooks,
      networkPolicy: struct(
        { enabled: flag },
        { webhooksFrom: list(passedOn), metricsFrom: list(passedOn), egress: list(passedOn) },
      ),
      operations,
      monitoring,
      podDisruptionBudget: struct({
        enabled: flag,
        maxUnavailable: { type: ["integer", "string"], minimum: 0, pattern: "^[0-9]+%$" },
      }),
    },
    {
      imagePullSecrets: list(struct({ name: matching(objectName) })),
      resources,
      podSecurityContext: passedOn,
      securityContext: passedOn,
      topologySpreadConstraints: list(passedOn),
      affinity: passedOn,
      nodeSelector: map(text),
      tolerations: list(passedOn),
      priorityClassName: orEmpty(objectName),
      hostNetwork: flag,
      podLabels: map(text),
      podAnnotations: map(text),
      commonLabels: map(text),
      ...extras,
      nameOverride: orEmpty(label),
      fullnameOverride: orEmpty(label),
      // A parent chart passes this down, whether or not it is used.
      global: passedOn,
    },
  ),
}
