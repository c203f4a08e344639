import * as net from "node:net"
import { pipeline } from "node:stream"
import { Kube } from "@infra/core/kube"
import { Controller } from "@infra/core/runtime"
import { Effect, Random, type Scope } from "effect"
import * as Finalizers from "../kubernetes/Finalizers.js"
import { Service } from "../kubernetes/Workloads.js"
import * as Slots from "../system/Slots.js"
import * as Sockets from "../system/Sockets.js"
import * as Endpoints from "./Endpoints.js"
import type { Site } from "./Volumes.js"

const finalizer = "service.kubernetes.io/load-balancer-cleanup"

interface Balancer {
  readonly address: string
  /** Where new connections go, by port. */
  backends: ReadonlyMap<number, number | undefined>
}

const octet = Random.nextIntBetween(1, 255)
/** Linux routes all of 127.0.0.0/8 to loopback, so each balancer can have the Service's own port. */
const newAddress = Effect.map(Effect.all([octet, octet, octet]), (octets) => `127.${octets.join(".")}`)

const relay = (client: net.Socket, backend: number | undefined): void => {
  if (backend === undefined) client.destroy()
  else pipeline(client, net.connect({ host: Sockets.loopback, port: backend, noDelay: true }), client, () => {})
}

const open = (service: Service, ports: ReadonlyArray<number>) =>
  Effect.gen(function* () {
    const published = service.status?.loadBalancer?.ingress?.[0]?.ip
    const address = published?.startsWith("127.") ? published : yield* newAddress
    const balancer: Balancer = { address, backends: new Map() }
    for (const port of ports) {
      const server = net.createServer({ noDelay: true }, (client) => relay(client, balancer.backends.get(port)))
      yield* Sockets.listen(server, { host: address, port })
    }
    return balancer
  })

/** Gives each LoadBalancer Service a loopback address, and forwards its ports to what its selector picks. */
export const controller = (_site: Site): Effect.Effect<Controller.Controller<Kube>, never, Scope.Scope> =>
  Effect.map(Slots.make<Balancer>(), (balancers) =>
    Controller.plain(Service, {
      name: "load-balancer",
      reconcile: Effect.fnUntraced(function* (found, run) {
        const kube = yield* Kube
        if (found.spec.type !== "LoadBalancer" || found.metadata.deletionTimestamp) {
          yield* balancers.close(found.metadata.uid)
          return yield* Effect.asVoid(Finalizers.set(Service, found, finalizer, false))
        }
        const service = yield* Finalizers.set(Service, found, finalizer, true)
        const backends = yield* Endpoints.of(service)
        const ports = [...backends.keys()]
        const balancer = yield* Effect.tapError(
          balancers.ensure(service.metadata.uid, open(service, ports), ports.join()),
          ({ message }) => run.event({ type: "Warning", reason: "SyncLoadBalancerFailed", message }),
        )
        balancer.backends = backends
        if (service.status?.loadBalancer?.ingress?.[0]?.ip !== balancer.address) {
          yield* kube.patchStatus(Service, service, { loadBalancer: { ingress: [{ ip: balancer.address }] } })
        }
      }),
    }),
  )
