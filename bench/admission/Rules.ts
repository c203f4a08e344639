import { ConfigMap, Kube } from "@infra/core"
import { type Fault, type Route, routesOf } from "@infra/webhooks"
import { Effect } from "effect"
import { Parent } from "../controller/Parent.js"

/** Holds each Parent to the ConfigMap `policy` of its namespace. `peers/controller-runtime/webhook` does the same. */
export const routes: ReadonlyArray<Route<Kube>> = routesOf(Parent, {
  defaults: () => Effect.succeed({}),

  validate: Effect.fnUntraced(function* ({ metadata, spec: { image, replicas } }, before) {
    const kube = yield* Kube
    const policy = yield* kube.get(ConfigMap, { namespace: metadata.namespace, name: "policy" })
    const { registry, maxReplicas } = policy?.data ?? {}
    if (!registry || !maxReplicas) return yield* Effect.fail("the namespace has no policy")

    const faults: Array<Fault> = []
    if (!image.startsWith(registry)) {
      faults.push({ field: "spec.image", value: image, problem: `must come from ${registry}` })
    }
    // A Parent may keep the replicas that it has, even above the limit.
    if (replicas > Math.max(Number(maxReplicas), before?.spec.replicas ?? 0)) {
      faults.push({ field: "spec.replicas", value: replicas, problem: `must be at most ${maxReplicas}` })
    }
    return { faults }
  }),
}).filter(({ type }) => type === "validate")
