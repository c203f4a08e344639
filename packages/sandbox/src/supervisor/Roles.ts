/** What `--all` adds: the chart's other Deployments, and what an administrator would set up for them. */

import { randomBytes } from "node:crypto"
import * as path from "node:path"
import { pathToFileURL } from "node:url"
import { Effect, Record as Records, type Scope, String as Strings } from "effect"
import { Role } from "../control/Protocol.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import * as Manifests from "../kubernetes/Manifests.js"
import type { SandboxError } from "../SandboxError.js"
import { Directory, logOf, write } from "../system/Directory.js"
import * as Pki from "../system/Pki.js"
import type { Variables } from "../system/Processes.js"
import { loopback, reservePort } from "../system/Sockets.js"
import * as Chart from "./Chart.js"
import * as ConfigRepository from "./ConfigRepository.js"
import * as Workload from "./Workload.js"

interface Started {
  readonly workloads: Readonly<Record<string, Workload.Workload>>
  readonly variables: Variables
}

export interface Roles {
  /** To be laid over the host's values. */
  readonly values: object
  /** Call it once the chart is installed. It returns when every role is ready. */
  readonly start: (server: ApiServer) => Effect.Effect<Started, SandboxError, Directory | Scope.Scope>
}

export const none: Roles = { values: {}, start: () => Effect.succeed({ workloads: {}, variables: {} }) }

const [source, tlsSecret, pushSecret] = ["fleet", "roles-tls", "config-pushes"]

/** So that nobody waits for a probe or a push. */
const settings = {
  prober: { interval: "2s", timeout: "5s" },
  quotaExporter: { interval: "15s" },
  infraExporter: { interval: "5s" },
}

const secretOf = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: Chart.release.namespace, name },
  stringData,
})

/** Gives the variables that lead to what it has made. */
const provide = (server: ApiServer) =>
  Effect.gen(function* () {
    const authority = yield* Pki.authority("roles")
    const { cert, key } = yield* authority.server
    const [repository, token] = [yield* ConfigRepository.make, randomBytes(16).toString("hex")]
    const spec = { repository: pathToFileURL(repository).href, interval: "5s", webhookSecretRef: { name: pushSecret } }
    yield* Manifests.apply(server, [
      secretOf(tlsSecret, { "tls.crt": cert, "tls.key": key, "ca.crt": authority.cert }),
      secretOf(pushSecret, { token }),
      { apiVersion: "cloud.pingcap.com/v1", kind: "ConfigSource", metadata: { name: source }, spec },
    ])
    const caFile = yield* write(path.join((yield* Directory).run, "roles-ca.crt"), authority.cert)
    return {
      INFRA_PROXY_CA: caFile,
      INFRA_MANAGER_CA: caFile,
      INFRA_CONFIG_REPOSITORY: repository,
      INFRA_CONFIG_PUSH_TOKEN: token,
    }
  })

export const all: Effect.Effect<Roles, SandboxError, Directory | Scope.Scope> = Effect.gen(function* () {
  const auditPath = logOf(yield* Directory, "audit")
  const { proxy, config, pushes, grpc } = yield* Effect.all({
    grpc: reservePort,
    proxy: reservePort,
    config: reservePort,
    pushes: reservePort,
  })
  const served: { readonly [R in Role]?: object } = {
    proxy: { proxy },
    "config-manager": { config, pushes },
    manager: { grpc },
  }
  const each = yield* Effect.forEach(Role.literals, (role) =>
    Effect.map(Effect.all({ metrics: reservePort, health: reservePort }), (ports) => ({
      role,
      ports: { ...ports, ...served[role] },
    })),
  )
  const valuesOf = ({ role, ports }: (typeof each)[number]) =>
    [
      Strings.snakeToCamel(Strings.kebabToSnake(role)),
      {
        enabled: true,
        ports,
        auditPath,
        ...((role === "proxy" || role === "manager") && { tlsSecretName: tlsSecret }),
      },
    ] as const
  const metrics = Records.fromIterableWith(each, ({ role, ports }) => [
    `INFRA_${Strings.kebabToSnake(role).toUpperCase()}_METRICS_URL`,
    `http://${loopback}:${ports.metrics}`,
  ])
  const managerAddress = `${loopback}:${grpc}`
  const configUrl = `http://${loopback}:${config}/sources/${source}`
  return {
    values: {
      operations: Object.fromEntries(each.map(valuesOf)),
      secrets: { gardenVisitorKubeconfig: { name: Chart.gardenSecret, key: "visitor" } },
      config: {
        operations: settings,
        serverless: { advertiseAddress: managerAddress, interval: "1s" },
        clusterConfig: { url: configUrl, interval: "1s" },
        addOns: { install: { "chaos-mesh": { enabled: true } } },
      },
    },
    start: Effect.fnUntraced(function* (server) {
      const provided = yield* provide(server)
      const workloads = yield* Effect.forEach(
        Role.literals,
        (role) =>
          Effect.map(
            Effect.tap(Workload.make(server, role), ({ start }) => start),
            (workload) => [role, workload] as const,
          ),
        { concurrency: 2 },
      )
      const urls = {
        INFRA_PROXY_URL: `https://${loopback}:${proxy}`,
        INFRA_MANAGER_ADDRESS: managerAddress,
        INFRA_CONFIG_URL: configUrl,
        INFRA_CONFIG_PUSH_URL: `http://${loopback}:${pushes}/sources/${source}/webhook`,
      }
      return { workloads: Object.fromEntries(workloads), variables: { ...urls, ...provided, ...metrics } }
    }),
  }
})
