import type { Cloud, DataPlane, Installation, Kube, Listener, Metrics, Rbac, Ref } from "@infra/core"
import { Planes, Reviews } from "@infra/core/internal"
import type { CertificateError } from "@infra/webhooks"
import { Duration, Effect, Layer } from "effect"
import * as Collector from "./audit/Collector.js"
import * as Errands from "./audit/Errands.js"
import * as Dispatch from "./grpc/Dispatch.js"
import * as Management from "./grpc/Management.js"
import * as Operations from "./grpc/Operations.js"
import * as Routes from "./grpc/Routes.js"
import * as Server from "./grpc/Server.js"
import { isOn, type Parts } from "./Parts.js"
import * as Lines from "./pods/Lines.js"
import type * as Home from "./pools/Home.js"
import * as Workload from "./worker/Protocol.js"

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
  /** The `Manager`'s. Audit records are written at twice this. Default: 15 seconds. */
  readonly interval?: Duration.DurationInput | undefined
  readonly parts?: Parts | undefined
  /** Serves TiDB's external-workload protocol here too, to clients with a certificate from `clientCa`, in PEM. */
  readonly workload?:
    | { readonly address: Listener.Address; readonly certDir: string; readonly clientCa: string }
    | undefined
}

export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...Reviews.permissions,
  ...Management.permissions,
  ...Routes.permissions,
  ...Operations.permissions,
  ...Collector.permissions,
  ...Workload.permissions,
]

/** Serves the gRPC API, to users and to gateways. Any number can run at once, with or without the `Manager`. */
export const layer = (
  options: Options,
): Layer.Layer<never, Listener.ListenError | CertificateError, Kube | Installation | Cloud | DataPlane | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const {
        requestsPerSecond = 20,
        audiences,
        gatewayAccount,
        interval = "15 seconds",
        parts = {},
        workload,
      } = options
      const collector = isOn(parts, "auditLog")
        ? yield* Collector.make(2 * Duration.toMillis(interval))
        : Collector.none
      const recorder = isOn(parts, "auditLog") ? yield* Errands.recorder(collector) : undefined
      const routes = yield* Effect.provideServiceEffect(Routes.make(gatewayAccount, collector), Lines.Lines, Lines.make)
      const dispatch = yield* Dispatch.make<Home.Services>({ requestsPerSecond, audiences, recorder })
      const port = yield* Server.serve(options, dispatch, [
        ["pingcap.serverless.v1alpha1.Management", Management.methods],
        ["pingcap.serverless.v1alpha1.Routes", routes],
        ...(isOn(parts, "opsService") ? [["pingcap.serverless.v1alpha1.Operations", Operations.methods] as const] : []),
      ])
      yield* Effect.logInfo(`Serving the management API on port ${port}`)
      if (!workload || !isOn(parts, "worker")) return
      const other = yield* Server.serve(workload, dispatch, [
        ["externalworkloadpb.ExternalWorkloadController", Workload.methods],
      ])
      yield* Effect.logInfo(`Serving the external-workload protocol on port ${other}`)
    }),
  ).pipe(Layer.provide(Planes.layer))
