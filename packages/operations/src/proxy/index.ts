import type { Cloud, DataPlane, Installation, Kube, Listener, Metrics, Rbac } from "@infra/core"
import { Planes, Reviews } from "@infra/core/internal"
import type { CertificateError } from "@infra/webhooks"
import { Effect, Layer, Schema } from "effect"
import * as Server from "../http/Server.js"
import * as Handler from "./Handler.js"
import * as Routes from "./Routes.js"
import * as Upstream from "./Upstream.js"

export interface Options {
  readonly address: Listener.Address
  /**
   * Holds `tls.crt` and `tls.key`, which are read again every ten seconds. Callers send their tokens, so give
   * `false`, for plain HTTP, only behind something else that ends TLS.
   */
  readonly certDir: string | false
  /** All that is passed on, each as `GET pd /pd/api/v1/store/*`. Default: `defaultRoutes`. */
  readonly routes?: ReadonlyArray<string> | undefined
  /** For each user, who may send twice that at once. Default: 20. */
  readonly requestsPerSecond?: number | undefined
  /** Takes only tokens that were issued for one of these. Default: those that the API server itself takes. */
  readonly audiences?: ReadonlyArray<string> | undefined
}

/** Routes that only read. */
export const defaultRoutes: ReadonlyArray<string> = Routes.defaults

export const permissions: ReadonlyArray<Rbac.Permission> = [...Reviews.permissions, ...Upstream.permissions]

/** Serves Clusters' PD, TiDB and TiCDC APIs to those who may use `clusters/proxy`. A malformed route is a defect. */
export const layer = (
  options: Options,
): Layer.Layer<never, Listener.ListenError | CertificateError, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const { address, certDir, requestsPerSecond = 20, audiences } = options
      const routes = yield* Effect.orDie(Schema.decode(Schema.Array(Routes.Route))(options.routes ?? defaultRoutes))
      const handler = yield* Handler.make({ routes, requestsPerSecond, audiences })
      yield* Server.serve("the proxy", { address, certDir: certDir === false ? undefined : certDir }, handler)
    }),
  ).pipe(Layer.provide(Planes.layer))
