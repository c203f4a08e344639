import * as path from "node:path"
import { Secret, secretValue } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import { Aws } from "../aws/Aws.js"
import { projectName } from "../gardener/Kinds.js"
import { Gcp } from "../gcp/Gcp.js"
import type { ApiServer } from "../kubernetes/ApiServer.js"
import { cannot, type SandboxError } from "../SandboxError.js"
import { Directory, logOf, write } from "../system/Directory.js"
import { loopback, reservePort } from "../system/Sockets.js"
import * as Chart from "./Chart.js"
import * as Workload from "./Workload.js"

interface Host extends Workload.Workload {
  readonly metricsUrl: string
  readonly healthUrl: string
  readonly webhooks: { readonly url: string; readonly caFile: string }
}

type Ports = Readonly<Record<"webhooks" | "metrics" | "health", number>>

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

/** Copies the CA that the host has made for itself, if it serves webhooks with one. */
const saveAuthority = ({ kube }: ApiServer, file: string) =>
  kube.live.get(Secret, { ...Chart.release, name: `${Chart.release.name}-webhook-tls` }).pipe(
    Effect.mapError(cannot("read the webhooks' certificate")),
    Effect.flatMap((secret) => write(file, secretValue(secret, "ca.crt") ?? "")),
  )

/** The host of the installed chart, not yet started. It ends with the scope. */
export const make = (server: ApiServer, ports: Ports): Effect.Effect<Host, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const caFile = path.join(layout.run, "host", "ca.crt")
    return {
      metricsUrl: `http://${loopback}:${ports.metrics}`,
      healthUrl: `http://${loopback}:${ports.health}`,
      webhooks: { url: `https://${loopback}:${ports.webhooks}`, caFile },
      ...(yield* Workload.make(server, "host", saveAuthority(server, caFile))),
    }
  })
