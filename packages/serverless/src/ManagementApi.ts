import type { Cloud, DataPlane, Installation, Kube, Listener, Metrics, Rbac, Ref } from "@infra/core"
import { Planes, Reviews } from "@infra/core/internal"
import type { CertificateError } from "@infra/webhooks"
import { Effect, Layer } from "effect"
import * as Dispatch from "./grpc/Dispatch.js"
import * as Management from "./grpc/Management.js"
import * as Routes from "./grpc/Routes.js"
import * as Server from "./grpc/Server.js"
import type * as Home from "./pools/Home.js"

export interface Options {
  readonly address: Listener.Address
  /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. */
  readonly certDir: string
  /** The ServiceAccount whose tokens gateways have. */
  readonly gatewayAccount: Required<Ref>
  /** For each user, who may send twice that at once. Gateways are not counted. Default: 20. */
  readonly requestsPerSecond?: number | undefined
  /** Takes only users' tokens that were issued for one of these. Default: those that the API server itself takes. */
  readonly audiences?: ReadonlyArray<string> | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...Reviews.permissions,
  ...Management.permissions,
  ...Routes.permissions,
]

/** Serves the gRPC API, to users and to gateways. Any number can run at once, with or without the `Manager`. */
export const layer = (
  options: Options,
): Layer.Layer<never, Listener.ListenError | CertificateError, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const { requestsPerSecond = 20, audiences, gatewayAccount } = options
      const services = { Management: Management.methods, Routes: yield* Routes.make(gatewayAccount) }
      const dispatch = yield* Dispatch.make<Home.Services>({ requestsPerSecond, audiences })
      yield* Effect.logInfo(`Serving the management API on port ${yield* Server.serve(options, dispatch, services)}`)
    }),
  ).pipe(Layer.provide(Planes.layer))
