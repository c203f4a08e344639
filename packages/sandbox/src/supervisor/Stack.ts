import * as fs from "node:fs"
import * as path from "node:path"
import { Json } from "@infra/core/kube"
import { Context, Effect, Record as Records, type Scope } from "effect"
import * as ArgoCd from "../addons/ArgoCd.js"
import * as Repository from "../addons/Repository.js"
import * as Aws from "../aws/Aws.js"
import type { Handlers } from "../control/Server.js"
import * as Garden from "../gardener/Garden.js"
import * as Gcp from "../gcp/Gcp.js"
import * as ApiServer from "../kubernetes/ApiServer.js"
import * as Etcd from "../kubernetes/Etcd.js"
import { Programs } from "../programs/Programs.js"
import { attempt, SandboxError } from "../SandboxError.js"
import type { Settings } from "../Settings.js"
import * as Names from "../shoot/Names.js"
import * as Storage from "../storage/Storage.js"
import { Directory } from "../system/Directory.js"
import { cloudVariables, type Variables } from "../system/Processes.js"
import { say } from "../system/Progress.js"
import * as Mysqld from "../tidb/Mysqld.js"
import * as Chart from "./Chart.js"
import * as Existing from "./Existing.js"
import * as Host from "./Host.js"
import * as Networks from "./Networks.js"
import * as Roles from "./Roles.js"
import * as Samples from "./Samples.js"

/** Everything that runs in a sandbox. */
interface Stack {
  readonly controlPlane: ApiServer.ApiServer
  /** For a user's shell. `PATH` holds only what is to be put before their own. */
  readonly variables: Variables
  readonly handlers: Handlers
}

/** A directory with only the clients in it, so that conda's python stays off the user's PATH. */
const linkClients = Effect.gen(function* () {
  const bin = path.join((yield* Directory).run, "bin")
  const programs = yield* Programs
  yield* attempt(`make ${bin}`, () => {
    fs.mkdirSync(bin)
    for (const name of ["kubectl", "mysql", "helm"] as const) fs.symlinkSync(programs(name), path.join(bin, name))
  })
  return bin
})

const together = { concurrency: "unbounded" } as const

const startServers = Effect.gen(function* () {
  const etcd = yield* Etcd.start
  const apiServer = (name: string) => Effect.flatMap(ApiServer.prepare(name), ApiServer.start)
  const [aws, controlPlane, garden, charts] = yield* Effect.all(
    [Aws.start, apiServer("control-plane"), apiServer("garden"), Repository.serve, Mysqld.template],
    together,
  ).pipe(Effect.provideService(Etcd.Etcd, etcd))
  const gcp = yield* Gcp.start({ journal: path.join((yield* Directory).logs, "gcp-calls.jsonl") })
  const services = Context.make(Etcd.Etcd, etcd).pipe(
    Context.add(Aws.Aws, aws),
    Context.add(Gcp.Gcp, gcp),
    Context.add(Storage.Storage, yield* Storage.make(aws, gcp)),
    Context.add(Names.Planes, new Set()),
  )
  return { servers: { controlPlane, garden, charts }, services }
})

const startProduct = (
  { controlPlane, garden: gardenServer, charts }: Effect.Effect.Success<typeof startServers>["servers"],
  roles: Roles.Roles,
) =>
  Effect.gen(function* () {
    const endpoints = { aws: (yield* Aws.Aws).endpoint, gcp: (yield* Gcp.Gcp).endpoint }
    const ports = yield* Host.reservePorts
    const values = Json.merge(yield* Host.valuesFor(ports, charts.settings), roles.values)
    const [garden] = yield* Effect.all(
      [
        Garden.start(gardenServer, endpoints),
        // The chart puts a Role in Argo CD's namespace.
        Effect.zipRight(ArgoCd.start(controlPlane, charts), Chart.install(controlPlane, values)),
      ],
      together,
    )
    yield* say("Starting the host")
    yield* Chart.admitToGarden(controlPlane, garden)
    const host = yield* Host.make(controlPlane, ports)
    yield* host.start
    yield* Chart.awaitWebhooks(controlPlane)
    return { garden, host, roles: yield* roles.start(controlPlane), existing: yield* Existing.make }
  })

/** Starts it all, as much of it at once as can be, and returns when the host is ready and its webhooks in force. */
export const start = ({
  all,
}: {
  readonly all: boolean
}): Effect.Effect<Stack, SandboxError, Directory | Programs | Settings | Scope.Scope> =>
  Effect.gen(function* () {
    yield* say("Starting etcd, the control plane, the garden and the clouds")
    const { servers, services } = yield* startServers
    const { controlPlane } = servers
    const product = startProduct(servers, all ? yield* Roles.all : Roles.none)
    const { garden, host, roles, existing } = yield* Effect.provide(product, services)
    const aws = Context.get(services, Aws.Aws)
    const gcp = Context.get(services, Gcp.Gcp)
    const storage = Context.get(services, Storage.Storage)
    yield* storage.provideLazily(Samples.uri, Effect.succeed(Samples.files))
    const variables = {
      PATH: yield* linkClients,
      KUBECONFIG: controlPlane.kubeconfig,
      KUBECACHEDIR: path.join((yield* Directory).run, "kubectl-cache"),
      GARDEN_KUBECONFIG: yield* garden.kubeconfigFor("admin", garden.server.token),
      AWS_ENDPOINT_URL: aws.endpoint,
      INFRA_GCP_ENDPOINT: gcp.endpoint,
      ...cloudVariables,
      INFRA_CHART: yield* Chart.location,
      INFRA_METRICS_URL: host.metricsUrl,
      INFRA_HEALTH_URL: host.healthUrl,
      INFRA_WEBHOOK_URL: host.webhooks.url,
      INFRA_WEBHOOK_CA: host.webhooks.caFile,
      ...roles.variables,
    }
    const done = Effect.as(null)
    const handlers: Handlers = {
      env: () => Effect.succeed(variables),
      kubeconfig: (ref) => Networks.kubeconfigOf(controlPlane.kube, { garden, existing }, ref),
      cluster: ({ action, name }) => existing.act(action, name),
      host: (action) => done(host[action]),
      role: ({ role, action }) =>
        done(roles.workloads[role]?.[action] ?? new SandboxError({ message: `the ${role} runs only with --all` })),
      restartApiServer: () => done(controlPlane.restart),
      list: () => Effect.zipWith(aws.list, gcp.list, (first, second) => [...first, ...second]),
      calls: (cloud) => ({ aws, gcp })[cloud].calls,
      // Only Google's actions have dots.
      inject: (injection) =>
        done(Effect.sync(() => (injection.action.includes(".") ? gcp : aws).faults.inject(injection))),
      clearFaults: () => done(Effect.sync(() => [aws, gcp].map(({ faults }) => faults.clear()))),
      provide: ({ uri, files }) =>
        storage.provide(
          uri,
          Records.map(files, (content) => Buffer.from(content, "base64")),
        ),
      setQuota: (limit) => done(gcp.setQuota(limit)),
    }
    return { controlPlane, variables, handlers }
  })
