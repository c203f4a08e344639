import {
  type Cloud,
  Cluster,
  type DataPlane,
  type Installation,
  Kube,
  type KubeError,
  type Metrics,
  type Network,
  type Rbac,
} from "@infra/core"
import { Background, Planes } from "@infra/core/internal"
import { Effect, Layer } from "effect"
import { ChaosExperiment, isUnderWay } from "./ChaosExperiment.js"
import * as Controller from "./Controller.js"
import { publish } from "./Metrics.js"

export const permissions: ReadonlyArray<Rbac.Permission> = Controller.make().permissions

/** Runs ChaosExperiments through each data plane's Chaos Mesh. Run one at a time, as under an election. */
export const layer = (): Layer.Layer<never, never, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.provide(Layer.scopedDiscard(Effect.zipRight(publish, Background.run(Controller.make()))), Planes.layer)

/** For `Hibernation`'s `users`. A sleeping Chaos Mesh could not lift a fault. */
export const needsNetwork = ({ metadata: { namespace, name } }: Network): Effect.Effect<boolean, KubeError, Kube> =>
  Effect.flatMap(Kube, (kube) =>
    Effect.flatMap(kube.list(ChaosExperiment, { namespace }), (all) =>
      Effect.exists(all.filter(isUnderWay), ({ spec }) =>
        Effect.map(
          kube.get(Cluster, { namespace, name: spec.clusterName }),
          (cluster) => cluster?.spec.network === name,
        ),
      ),
    ),
  )
