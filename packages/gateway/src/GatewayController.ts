import type { Cloud, DataPlane, Installation, Kube, Rbac } from "@infra/core"
import { Background, Planes } from "@infra/core/internal"
import { Effect, Layer } from "effect"
import { make } from "./deployment/Controller.js"
import type { Settings } from "./deployment/Scene.js"

export type Options = Settings

/** Those on ServiceAccounts are needed only for `account`. */
export const permissions: ReadonlyArray<Rbac.Permission> = make({
  image: "",
  managerAddress: "",
  managerCa: Effect.succeed(""),
  account: { namespace: "", name: "" },
}).permissions

/** Deploys the doors of each Gateway. Run one at a time, as under an election. */
export const layer = (options: Options): Layer.Layer<never, never, Kube | Installation | Cloud | DataPlane> =>
  Layer.provide(Layer.scopedDiscard(Background.run(make(options))), Planes.layer)
