import { Context, Effect, Layer } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { Network } from "../../api/Network.js"
import { Provider } from "../../api/Provider.js"
import { ProviderType } from "../../api/ProviderType.js"
import { Secret } from "../../kube/Builtin.js"
import { Kube } from "../../kube/Kube.js"
import { keyOf } from "../../kube/Meta.js"
import * as Background from "../../runtime/Background.js"
import * as Rbac from "../../runtime/Rbac.js"
import * as Target from "./Target.js"

/** What it takes to reach a Cluster. The Secrets are the kubeconfigs of existing clusters. */
export const permissions: ReadonlyArray<Rbac.Permission> = [Network, Provider, ProviderType, Secret].map(Rbac.read)

/** The way into data planes, for a process that does not own them. It never wakes one. */
export class Planes extends Context.Tag("@infra/core/Planes")<
  Planes,
  { readonly reach: (cluster: Cluster) => Target.Task<Target.Target> }
>() {}

/** Only the host is told to remove a data plane, so this lets go of those that sleep or are gone. */
export const layer: Layer.Layer<Planes, never, Kube> = Layer.scoped(
  Planes,
  Effect.gen(function* () {
    const kube = yield* Kube
    const visited = new Map<string, Pick<Target.Place, "site" | "dataPlane">>()
    const leave = Effect.gen(function* () {
      for (const [uid, { site, dataPlane }] of [...visited]) {
        const now = yield* Effect.orElseSucceed(kube.get(Network, site.network.metadata), () => undefined)
        if (now?.metadata.uid === uid && !now.status.hibernation) continue
        visited.delete(uid)
        yield* dataPlane.disconnect?.(site) ?? Effect.void
        yield* Effect.logDebug(`Let go of the data plane of ${keyOf(site.network.metadata)}`)
      }
    })
    yield* Background.onChange(Network, leave)
    return {
      reach: (cluster) =>
        Effect.flatMap(Target.placeOf(cluster), (place) => {
          const { site, dataPlane } = place
          visited.set(site.network.metadata.uid, { site, dataPlane })
          return Target.reach(place)
        }),
    }
  }),
)
