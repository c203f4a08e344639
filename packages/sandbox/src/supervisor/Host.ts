import { readFile } from "node:fs/promises"
import * as path from "node:path"
import { Kind, Secret, secretValue } from "@infra/core/kube"
import { Effect, Schema, type Scope } from "effect"
import { Aws } from "../aws/Aws.js"
import { projectName } from "../gardener/Kinds.js"
import { Gcp } from "../gcp/Gcp.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import { attempt, cannot, SandboxError } from "../SandboxError.js"
import { Directory, logOf, write } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Packages from "../system/Packages.js"
import * as Processes from "../system/Processes.js"
import * as Slots from "../system/Slots.js"
import { loopback, reservePort } from "../system/Sockets.js"
import * as Chart from "./Chart.js"
import * as HostPod from "./HostPod.js"

/** The product's binary, as a process that keeps its addresses across restarts. Each action may be repeated. */
export interface Host {
  readonly metricsUrl: string
  readonly healthUrl: string
  readonly webhooks: { readonly url: string; readonly caFile: string }
  readonly start: Effect.Effect<void, SandboxError>
  readonly stop: Effect.Effect<void, SandboxError>
  readonly kill: Effect.Effect<void>
}

export type Ports = Readonly<Record<"webhooks" | "metrics" | "health", number>>

export const reservePorts: Effect.Effect<Ports, SandboxError, Scope.Scope> = Effect.all({
  webhooks: reservePort,
  metrics: reservePort,
  health: reservePort,
})

/** What the chart is installed with. `addOns` is that part of the host's config. */
export const valuesFor = (ports: Ports, addOns: object): Effect.Effect<object, never, Directory | Aws | Gcp> =>
  Effect.gen(function* () {
    return {
      ports,
      webhooks: { url: `https://${loopback}:${ports.webhooks}` },
      secrets: { gardenKubeconfig: { name: Chart.gardenSecret } },
      pprof: { enabled: true },
      rbac: { argoCdNamespaces: ["argocd"] },
      config: {
        installation: "sandbox",
        // Nothing would start a host again that lost its lease to a busy machine.
        leaderElection: { leaseDuration: "2m", renewDeadline: "110s" },
        audit: { path: logOf(yield* Directory, "audit") },
        aws: {
          endpoint: (yield* Aws).endpoint,
          consistencyWindow: "5s",
          permissionsBoundary: "infra-provider-boundary",
        },
        gcp: { endpoint: (yield* Gcp).endpoint, consistencyWindow: "5s" },
        gardener: { projectName, retryAfter: "2s" },
        hibernation: { checkIdleInterval: "1s" },
        addOns,
      },
    }
  })

const Lease = Kind.make({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  schema: Schema.Struct({ spec: Schema.Struct({ holderIdentity: Schema.optional(Schema.String) }) }),
})

/** Nobody need wait out the lease of a host of ours that is known to be dead. Its log says that it was ours. */
const freeLease = ({ kube }: ApiServer, log: string) =>
  Effect.gen(function* () {
    const lease = yield* kube.live.get(Lease, Chart.release)
    const holder = lease?.spec.holderIdentity
    if (holder && (yield* attempt(`read ${log}`, () => readFile(log))).includes(` as ${holder}`)) {
      yield* kube.delete(Lease, lease)
    }
  }).pipe(Effect.ignoreLogged)

const controlsOf = (
  run: Effect.Effect<Processes.Child, SandboxError, Directory | Scope.Scope>,
  afterDeath: Effect.Effect<void>,
) =>
  Effect.gen(function* () {
    const slots = yield* Slots.make<Processes.Child, Directory>()
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const kill = Effect.zipRight(slots.close("host"), afterDeath)
    const start = Effect.gen(function* () {
      const child = slots.get("host")
      if (child && !(yield* child.isRunning)) yield* kill
      yield* slots.ensure("host", run)
    })
    const stop = Effect.suspend(() => {
      const child = slots.get("host")
      return child ? Effect.zipRight(child.signal("SIGTERM"), Effect.asVoid(child.exit)) : Effect.void
    }).pipe(
      Effect.timeoutFail({
        duration: "45 seconds",
        onTimeout: () => new SandboxError({ message: "the host ignored SIGTERM for 45 seconds, and was killed" }),
      }),
      Effect.ensuring(kill),
    )
    return { start: inTurn(start), stop: inTurn(stop), kill: inTurn(kill) }
  })

/** Copies the CA that the host has made for itself, if it serves webhooks with one. */
const saveAuthority = ({ kube }: ApiServer, file: string) =>
  kube.live.get(Secret, { ...Chart.release, name: `${Chart.release.name}-webhook-tls` }).pipe(
    Effect.mapError(cannot("read the webhooks' certificate")),
    Effect.flatMap((secret) => write(file, secretValue(secret, "ca.crt") ?? "")),
  )

/** The host of the installed chart, not yet started. Each start reads the Deployment anew. It ends with the scope. */
export const make = (server: ApiServer, ports: Ports): Effect.Effect<Host, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const caFile = path.join(layout.run, "host", "ca.crt")
    const binary = yield* Packages.fileOf("@infra/host", "bin/infra-provider.js")
    const run = Effect.gen(function* () {
      const { args, env, readinessUrl } = yield* HostPod.prepare(server)
      const command = { name: "host", program: process.execPath, args: [binary, ...args], env }
      // For whoever runs more hosts like this one.
      yield* write(path.join(layout.run, "host", "command.json"), JSON.stringify(command))
      const child = yield* Processes.start(command)
      yield* child.ready(Http.isOk(readinessUrl))
      yield* saveAuthority(server, caFile)
      return child
    })
    return {
      metricsUrl: `http://${loopback}:${ports.metrics}`,
      healthUrl: `http://${loopback}:${ports.health}`,
      webhooks: { url: `https://${loopback}:${ports.webhooks}`, caFile },
      ...(yield* controlsOf(run, freeLease(server, logOf(layout, "host")))),
    }
  })
