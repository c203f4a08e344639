import type { Kube, Listener, Metrics, Rbac } from "@infra/core"
import { Background } from "@infra/core/internal"
import type { CertificateError } from "@infra/webhooks"
import { Effect, Layer, type Redacted } from "effect"
import * as Server from "../http/Server.js"
import * as Controller from "./Controller.js"
import { publish } from "./Metrics.js"
import * as Pushes from "./Pushes.js"
import * as Service from "./Service.js"

export interface Options {
  /** Has the Secrets that ConfigSources name, and keeps their last good commits. */
  readonly namespace: string
}

export interface ServerOptions extends Options {
  /** Serves `/sources/NAME/v1/cluster-config`, for hosts. */
  readonly address?: Listener.Address | undefined
  /** What hosts must send as a bearer token. Default: none. */
  readonly token?: Redacted.Redacted | undefined
  /** Serves `/sources/NAME/webhook`. It is apart from the other, so that only this need face the git server. */
  readonly webhookAddress?: Listener.Address | undefined
  /** Holds `tls.crt` and `tls.key` for both. Default: plain HTTP. */
  readonly certDir?: string | undefined
}

/** Those on Secrets and ConfigMaps are needed only in its namespace. */
export const permissions: ReadonlyArray<Rbac.Permission> = [...Controller.make("").permissions, ...Pushes.permissions]

/** Syncs every ConfigSource with its repository. Run one at a time, as under an election. */
export const layer = ({ namespace }: Options): Layer.Layer<never, never, Kube | Metrics> =>
  Layer.scopedDiscard(Effect.zipRight(publish, Background.run(Controller.make(namespace))))

/** Serves what `layer` has found good, and takes pushes. Any number can run. */
export const server = (
  options: ServerOptions,
): Layer.Layer<never, Listener.ListenError | CertificateError, Kube | Metrics> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const { namespace, address, token, webhookAddress, certDir } = options
      if (address) yield* Server.serve("the config", { address, certDir }, Service.make(namespace, token))
      if (webhookAddress)
        yield* Server.serve("pushes", { address: webhookAddress, certDir }, yield* Pushes.make(namespace))
    }),
  )
