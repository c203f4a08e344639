/** In place of DNS and Services. A name leads to the loopback port of a process of this sandbox, or nowhere. */

import { X509Certificate } from "node:crypto"
import { Kube, type KubeClient, type KubeError, Secret, secretValue } from "@infra/core/kube"
import { Context, Effect } from "effect"
import { isReady, Pod, Service, secretOf } from "../kubernetes/Workloads.js"
import { SandboxError } from "../SandboxError.js"
import { serverTlsVolume } from "../tidb/Members.js"
import * as Endpoints from "./Endpoints.js"

/** The data planes that are awake, whose load balancers a pod in any of them can reach. */
export class Planes extends Context.Tag("@infra/sandbox/Planes")<Planes, Set<KubeClient>>() {}

export interface Endpoint extends Endpoints.Backend {
  /** The name that was asked for, which is never dialled. */
  readonly host: string
  readonly pod: Pod
}

interface Found {
  readonly service: Service
  readonly pods: ReadonlyArray<Pod>
}

const behind = (kube: KubeClient, service: Service): Effect.Effect<Found, KubeError> => {
  const { namespace } = service.metadata
  const labels = service.spec.selector
  return Effect.map(labels ? kube.live.list(Pod, { namespace, labels }) : Effect.succeed([]), (pods) => ({
    service,
    pods,
  }))
}

const inCluster = Effect.fnUntraced(function* (host: string, own: string | undefined) {
  const kube = yield* Kube
  const [, name, namespace = own] = /^([a-z][\w-]*)(?:\.([\w-]+)(?:\.svc(?:\.cluster\.local\.?)?)?)?$/.exec(host) ?? []
  const service = name ? yield* kube.get(Service, { namespace, name }) : undefined
  return service && (yield* behind(kube, service))
})

const isCertifiedAs = Effect.fnUntraced(function* (kube: KubeClient, pod: Pod | undefined, host: string) {
  const name = pod && secretOf(pod, serverTlsVolume)
  const secret = name ? yield* kube.live.get(Secret, { namespace: pod.metadata.namespace, name }) : undefined
  const pem = secretValue(secret, "tls.crt")
  return Boolean(pem && new X509Certificate(pem).checkHost(host, { wildcards: false, subject: "never" }))
})

/** The clouds' DNS is not asked: a load balancer is known by its address, or by a name in its TiDB's certificate. */
const outside = Effect.fnUntraced(function* (host: string) {
  if (!host.includes(".") || /\.svc(\.|$)/.test(host)) return undefined
  for (const kube of yield* Planes) {
    for (const service of yield* Effect.orElseSucceed(kube.list(Service), () => [])) {
      const address = service.status?.loadBalancer?.ingress?.[0]?.ip
      if (!address) continue
      const found = yield* behind(kube, service)
      if (address === host || (yield* isCertifiedAs(kube, found.pods[0], host))) return found
    }
  }
  return undefined
})

/** What a connection from `from` would reach. It fails in Go's words. */
export const resolve = (from: Pod, host: string, port: number): Effect.Effect<Endpoint, SandboxError, Kube | Planes> =>
  Effect.gen(function* () {
    const found = (yield* inCluster(host, from.metadata.namespace)) ?? (yield* outside(host))
    if (!found) return yield* new SandboxError({ message: `dial tcp: lookup ${host}: no such host` })
    const { clusterIP, ports } = found.service.spec
    // The name of a headless Service is that of its pods, with every port that they have.
    const target = clusterIP === "None" ? port : ports?.find((one) => one.port === port)?.targetPort
    for (const pod of found.pods.filter(isReady)) {
      const backend = target && Endpoints.at(pod, target)
      if (backend) return { host, pod, ...backend }
    }
    return yield* new SandboxError({ message: `dial tcp ${host}:${port}: connect: connection refused` })
  }).pipe(Effect.mapError(({ message }) => new SandboxError({ message })))
