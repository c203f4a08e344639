import type { IncomingMessage } from "node:http"
import { Cluster, Kube, Owner, Rbac, TiCDC, Tunnel } from "@infra/core"
import { addressOf, capturesNameOf, messageOf, Planes, StatusApi, Target } from "@infra/core/internal"
import { Effect, type Scope } from "effect"
import { notFound, Refusal, unavailable } from "../http/Refusal.js"
import type { Call } from "./Routes.js"

export const permissions: ReadonlyArray<Rbac.Permission> = [...Planes.permissions, Rbac.read(Cluster), Rbac.read(TiCDC)]

/** The permission is for one Cluster, so a TiCDC of another is as good as absent. */
const capturesOf = ({ metadata }: Cluster, name: string) =>
  Effect.gen(function* () {
    const ticdc = yield* (yield* Kube).get(TiCDC, { namespace: metadata.namespace, name })
    if (ticdc?.spec.clusterName !== metadata.name)
      return yield* notFound(`Cluster ${metadata.name} has no TiCDC ${name}`)
    return capturesNameOf(yield* Owner.of(TiCDC, ticdc))
  })

/** Where to connect comes from the Cluster alone. */
const tunnelFor = ({ cluster: ref, component, ticdc }: Call) =>
  Effect.gen(function* () {
    const cluster = yield* (yield* Kube).get(Cluster, ref)
    if (!cluster) return yield* notFound(`there is no Cluster ${ref.name} in the namespace ${ref.namespace}`)
    const captures = ticdc && (yield* capturesOf(cluster, ticdc))
    if (Target.isPaused(cluster)) return yield* unavailable({ message: `Cluster ${ref.name} is paused` })
    const instance = yield* Effect.flatMap((yield* Planes.Planes).reach(cluster), Target.instanceOf)
    const { service, host } = addressOf(instance, { component, service: captures })
    return { instance, host, socket: yield* Tunnel.open(instance.plane, service, StatusApi.ports[component]) }
  }).pipe(Effect.mapError(unavailable))

/** Sends the call to a ready pod, and gives its answer as that begins. The tunnel ends with the scope. */
export const send = (
  call: Call,
  content: Pick<StatusApi.Request, "headers" | "body">,
): Effect.Effect<IncomingMessage, Refusal, Target.Services | Planes.Planes | Scope.Scope> =>
  Effect.flatMap(tunnelFor(call), ({ instance, host, socket }) =>
    Effect.tryPromise({
      try: () =>
        StatusApi.stream(instance, socket, { ...content, host, method: call.method, path: call.path + call.query }),
      catch: (cause) =>
        new Refusal({
          code: 502,
          reason: "BadGateway",
          message: `${call.component} did not answer: ${messageOf(cause)}`,
        }),
    }),
  )
