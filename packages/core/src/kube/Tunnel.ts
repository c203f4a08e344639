import type { Duplex } from "node:stream"
import { Effect, Random, Schema, type Scope } from "effect"
import { type KubeError, Unreachable } from "./Errors.js"
import * as Kind from "./Kind.js"
import type { KubeClient } from "./Kube.js"
import { keyOf, type Ref, StringMap } from "./Meta.js"
import { isReady, Pod } from "./Pods.js"

const Service = Kind.make({
  apiVersion: "v1",
  kind: "Service",
  schema: Schema.Struct({ spec: Schema.Struct({ selector: Schema.optional(StringMap) }) }),
})

const noReadyPod = Symbol("no ready pod")

/** Whether `open` failed because nothing serves, and not for want of a way there. */
export const isUnserved = (error: KubeError): boolean => error._tag === "Unreachable" && error.cause === noReadyPod

/**
 * A TCP connection to `port` of one ready pod behind a Service, until the scope closes. It goes through the API
 * server, so it needs no route to the pod, and no NetworkPolicy stands in its way.
 */
export const open = (cluster: KubeClient, service: Ref, port: number): Effect.Effect<Duplex, KubeError, Scope.Scope> =>
  Effect.gen(function* () {
    const labels = (yield* cluster.live.get(Service, service))?.spec.selector
    const pods = labels ? (yield* cluster.live.list(Pod, { namespace: service.namespace, labels })).filter(isReady) : []
    // At random, so that trying again gets past a pod that is ready in name only.
    const pod = pods[Math.floor((yield* Random.next) * pods.length)]
    const message = `the Service ${keyOf(service)} has no ready pod`
    if (!pod) return yield* new Unreachable({ message, cause: noReadyPod })
    return yield* cluster.api.portForward(pod.metadata, port)
  })
