import { createServer } from "node:https"
import { Listener } from "@infra/core"
import { Effect, Exit, type Scope } from "effect"
import * as Handler from "./Handler.js"
import * as Instruments from "./Instruments.js"
import type { CertificateError } from "./KeyPair.js"
import * as KeyPair from "./KeyPair.js"
import type { Route } from "./Routes.js"

export type ServeOptions = { readonly address: Listener.Address } & (
  | {
      /** Holds `tls.crt` and `tls.key`, which are read again every ten seconds. */
      readonly certDir: string
    }
  | {
      /** Run at the start, and then every ten seconds. A later failure leaves the last pair in service. */
      readonly keyPair: Effect.Effect<KeyPair.KeyPair, CertificateError>
    }
)

/** The API server gives up on a webhook after ten seconds, so there is no use in waiting longer for a request. */
const timeouts = {
  requestTimeout: 10_000,
  headersTimeout: 10_000,
  handshakeTimeout: 10_000,
  connectionsCheckingInterval: 1_000,
}

/** Serves the routes over HTTPS until the scope closes, and gives the port. */
export const serve = <R>(
  routes: ReadonlyArray<Route<R>>,
  options: ServeOptions,
): Effect.Effect<number, CertificateError | Listener.ListenError, R | Scope.Scope> =>
  Effect.gen(function* () {
    const instruments = yield* Instruments.make(routes.map(({ path }) => path))
    const readPair = Effect.onExit("keyPair" in options ? options.keyPair : KeyPair.read(options.certDir), (exit) =>
      Effect.sync(() => instruments.certificateRead(Exit.isSuccess(exit))),
    )
    const pair = yield* readPair
    const handler = yield* Handler.make(routes, instruments)
    const server = createServer({ ...pair, ...timeouts, keepAliveTimeout: 120_000 }, handler)
    instruments.serving(pair.cert)
    yield* Effect.forkScoped(
      KeyPair.follow(readPair, pair, (next) => {
        server.setSecureContext(next)
        instruments.serving(next.cert)
      }),
    )
    return yield* Listener.listen(server, options.address)
  })
