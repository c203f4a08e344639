import { Kind, Owner, Waiting } from "@infra/core"
import { DisruptionBudget, Layout, managed, maybe, Quantity } from "@infra/core/internal"
import { type Home, placementOf } from "@infra/serverless/internal"
import { Effect, Schema } from "effect"
import { podLabelsOf } from "./Entrances.js"
import { type Door, doors, metadataOf, type Scene, type Settings } from "./Scene.js"
import { secrets } from "./Secrets.js"

const Status = Schema.Struct({
  observedGeneration: maybe(Schema.Number),
  updatedReplicas: maybe(Schema.Number),
  availableReplicas: maybe(Schema.Number),
})

const Deployment = Kind.withLabels(
  Kind.make({
    apiVersion: "apps/v1",
    kind: "Deployment",
    schema: Schema.Struct({
      spec: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
      status: maybe(Status),
    }),
  }),
  managed,
)

const [metricsPort, drainSeconds] = [8080, 120]

const podSpecOf = ({ gateway: { spec }, home }: Scene, door: Door, { image, managerAddress }: Settings) => {
  const { containerPort } = doors[door]
  const volumes = [
    { name: "credentials", secretName: secrets.credentials },
    { name: "tls", secretName: door === "http" && spec.http.certificateSecretRef ? secrets.given : secrets.serving },
  ]
  const memory = Quantity.formatBytes(Quantity.amount(spec.memory))
  const probe = (path: string) => ({ httpGet: { path, port: metricsPort }, timeoutSeconds: 5 })
  const spread = (topologyKey: string) => ({
    topologyKey,
    maxSkew: 1,
    whenUnsatisfiable: "ScheduleAnyway",
    labelSelector: { matchLabels: podLabelsOf(door) },
  })
  return {
    ...placementOf(home),
    // The hook below comes first, and the last audit records after.
    terminationGracePeriodSeconds: drainSeconds + 100,
    topologySpreadConstraints: ["topology.kubernetes.io/zone", "kubernetes.io/hostname"].map(spread),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [
      {
        name: "gateway",
        image,
        args: [
          "gateway",
          `--pool=${spec.pool}`,
          `--manager=${managerAddress}`,
          "--credentials-dir=/etc/gateway/credentials",
          "--cert-dir=/etc/gateway/tls",
          `--backend-server-name=${Layout.setNameOf("tidb")}.${home.target.namespace}.svc`,
          ...(home.pool.spec.audit ? ["--report-audit"] : []),
          ...(door === "mysql" && !spec.mysql.backendTls ? ["--no-backend-tls"] : []),
          "--bind-host=$(POD_IP)",
          `--${door}-port=${containerPort}`,
          `--metrics-port=${metricsPort}`,
          `--drain-timeout=${drainSeconds}s`,
        ],
        env: [{ name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } }],
        ports: [
          { name: door, containerPort },
          { name: "metrics", containerPort: metricsPort },
        ],
        readinessProbe: { ...probe("/readyz"), periodSeconds: 2 },
        livenessProbe: { ...probe("/healthz"), failureThreshold: 6 },
        // A load balancer sends connections until its own health check has noticed.
        lifecycle: { preStop: { sleep: { seconds: 25 } } },
        resources: { requests: { cpu: Quantity.formatCores(Quantity.amount(spec.cpu)), memory }, limits: { memory } },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"] },
        },
        terminationMessagePolicy: "FallbackToLogsOnError",
        volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/etc/gateway/${name}`, readOnly: true })),
      },
    ],
    volumes: volumes.map(({ name, secretName }) => ({ name, secret: { secretName } })),
  }
}

export const deploy = (scene: Scene, door: Door, settings: Settings): Home.Task =>
  Effect.gen(function* () {
    const [metadata, selector] = [metadataOf(scene, doors[door].name), { matchLabels: podLabelsOf(door) }]
    const template = {
      metadata: { labels: { ...Owner.labelsOf(scene.owner), ...podLabelsOf(door) } },
      spec: podSpecOf(scene, door, settings),
    }
    const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
    yield* scene.plane.apply(Deployment, {
      metadata,
      spec: { replicas: scene.gateway.spec[door].replicas, selector, strategy, template },
    })
    yield* scene.plane.apply(DisruptionBudget, { metadata, spec: { selector, maxUnavailable: 1 } })
  })

export const awaitServing = (scene: Scene, door: Door): Home.Task =>
  Effect.gen(function* () {
    const { metadata, status } = (yield* scene.plane.get(Deployment, metadataOf(scene, doors[door].name))) ?? {}
    const { replicas } = scene.gateway.spec[door]
    const up =
      status?.observedGeneration === metadata?.generation
        ? Math.min(status?.availableReplicas ?? 0, status?.updatedReplicas ?? 0)
        : 0
    if (up < replicas)
      return yield* new Waiting({
        reason: "Starting",
        message: `${up} of the ${door} door's ${replicas} pods are up to date and ready`,
      })
  })

export const remove = (scene: Scene, door: Door): Home.Task =>
  Effect.gen(function* () {
    const ref = metadataOf(scene, doors[door].name)
    const [deployment, budget] = [
      yield* scene.plane.live.get(Deployment, ref),
      yield* scene.plane.live.get(DisruptionBudget, ref),
    ]
    if (deployment) yield* scene.plane.delete(Deployment, deployment)
    if (budget) yield* scene.plane.delete(DisruptionBudget, budget)
  })
