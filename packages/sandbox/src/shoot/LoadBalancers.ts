import * as net from "node:net"
import { pipeline } from "node:stream"
import { Json, Kube, type KubeClient, type KubeError } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Random, type Scope } from "effect"
import type { Cloud } from "../clouds/Cloud.js"
import * as Finalizers from "../kubernetes/Finalizers.js"
import { Service } from "../kubernetes/Workloads.js"
import type { SandboxError } from "../SandboxError.js"
import * as Slots from "../system/Slots.js"
import * as Sockets from "../system/Sockets.js"
import * as Endpoints from "./Endpoints.js"

const finalizer = "service.kubernetes.io/load-balancer-cleanup"

const finalizersOf = (cloud: Cloud, service: Service) => [finalizer, cloud.finalizerOf?.(service) ?? []].flat()

interface Balancer {
  readonly address: string
  /** Where new connections go, by port. */
  backends: ReadonlyMap<number, ReadonlyArray<Endpoints.Backend>>
}

const octet = Random.nextIntBetween(1, 255)
/** Linux routes all of 127.0.0.0/8 to loopback, so each balancer can have the Service's own port. */
const newAddress = Effect.map(Effect.all([octet, octet, octet]), (octets) => `127.${octets.join(".")}`)

const relay = (client: net.Socket, backend: Endpoints.Backend | undefined): void => {
  if (backend === undefined) client.destroy()
  else pipeline(client, net.connect({ host: backend.address, port: backend.port, noDelay: true }), client, () => {})
}

const open = (service: Service, ports: ReadonlyArray<number>) =>
  Effect.gen(function* () {
    const published = service.status?.loadBalancer?.ingress?.[0]?.ip
    const address = published?.startsWith("127.") ? published : yield* newAddress
    const balancer: Balancer = { address, backends: new Map() }
    for (const port of ports) {
      let turn = 0
      const server = net.createServer({ noDelay: true }, (client) => {
        const backends = balancer.backends.get(port) ?? []
        relay(client, backends[turn++ % backends.length])
      })
      yield* Sockets.listen(server, { host: address, port })
    }
    return balancer
  })

/**
 * Gives each LoadBalancer Service a load balancer in the cloud and a loopback address, and forwards its ports to what
 * its selector picks.
 */
export const controller = (cloud: Cloud): Effect.Effect<Controller.Controller<Kube>, never, Scope.Scope> =>
  Effect.map(Slots.make<Balancer>(), (balancers) => {
    /** Upstream looks at the cloud only when it starts or a Service changes, so what is deleted there stays gone. */
    const synced = new Map<string, string>()

    const provide = Effect.fnUntraced(function* (found: Service) {
      let service = found
      for (const name of finalizersOf(cloud, found)) service = yield* Finalizers.set(Service, service, name, true)
      const { uid, annotations = {} } = service.metadata
      const backends = yield* Endpoints.of(service)
      const ports = [...backends.keys()]
      const balancer = yield* balancers.ensure(uid, open(service, ports), ports.join())
      balancer.backends = backends
      const version = Json.digest([service.spec, annotations])
      if (synced.get(uid) !== version) {
        synced.delete(uid)
        yield* cloud.ensureBalancer(service)
        synced.set(uid, version)
      }
      if (service.status?.loadBalancer?.ingress?.[0]?.ip !== balancer.address) {
        yield* (yield* Kube).patchStatus(Service, service, { loadBalancer: { ingress: [{ ip: balancer.address }] } })
      }
    })

    const withdraw = Effect.fnUntraced(function* (found: Service) {
      if (Finalizers.has(found, finalizer)) yield* cloud.removeBalancer(found)
      synced.delete(found.metadata.uid)
      yield* balancers.close(found.metadata.uid)
      let service = found
      for (const name of finalizersOf(cloud, found).toReversed())
        service = yield* Finalizers.set(Service, service, name, false)
    })

    return Controller.plain(Service, {
      name: "load-balancer",
      backoff: { first: "250 millis", max: "5 seconds" },
      reconcile: (service, run) =>
        Effect.tapErrorTag(
          service.spec.type === "LoadBalancer" && !service.metadata.deletionTimestamp
            ? provide(service)
            : withdraw(service),
          "SandboxError",
          ({ message }) => run.event({ type: "Warning", reason: "SyncLoadBalancerFailed", message }),
        ),
    })
  })

/** What deleting every Service at once does to the cloud. */
export const removeAll = (kube: KubeClient, cloud: Cloud): Effect.Effect<void, KubeError | SandboxError> =>
  Effect.gen(function* () {
    for (const service of yield* kube.live.list(Service)) {
      if (Finalizers.has(service, finalizer)) yield* cloud.removeBalancer(service)
    }
  })
