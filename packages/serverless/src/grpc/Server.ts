import * as tls from "node:tls"
import * as grpc from "@grpc/grpc-js"
import type { ServiceDefinition } from "@grpc/proto-loader"
import { ReflectionService } from "@grpc/reflection"
import { Listener } from "@infra/core"
import type { CertificateError } from "@infra/webhooks"
import { KeyPair } from "@infra/webhooks/internal"
import { Effect, Record as Records, type Scope } from "effect"
import { HealthImplementation } from "grpc-health-check"
import type { Dispatch } from "./Dispatch.js"
import type { Methods } from "./Method.js"
import { describe, load, type Service } from "./Protos.js"

const limits: grpc.ServerOptions = {
  "grpc.max_receive_message_length": 1 << 18,
  "grpc.max_concurrent_streams": 1024,
  "grpc.max_connection_idle_ms": 300_000,
  "grpc.enable_channelz": 0,
}

interface Place {
  readonly address: Listener.Address
  readonly certDir: string
  /** With one, in PEM, each client must show a certificate from it. */
  readonly clientCa?: string | undefined
}

/** Serves these services, with health and reflection, until the scope closes. Gives the port. */
export const serve = <R>(
  { address, certDir, clientCa: ca }: Place,
  dispatch: Dispatch<R>,
  services: ReadonlyArray<readonly [Service, Methods<R>]>,
): Effect.Effect<number, Listener.ListenError | CertificateError, Scope.Scope> =>
  Effect.gen(function* () {
    const names = services.map(([name]) => name)
    const [server, definitions] = [new grpc.Server(limits), load(names)]
    const health = new HealthImplementation(
      Object.fromEntries(["", ...names].map((name) => [name, "SERVING" as const])),
    )
    for (const [name, methods] of services)
      server.addService(
        definitions[name] as ServiceDefinition,
        Records.map(methods, (method, name) => dispatch(name, method)),
      )
    health.addToServer(server)
    new ReflectionService(describe(names)).addToServer(server)

    // TLS ends here and not in the library, which could not take a new certificate.
    const injector = server.createConnectionInjector(grpc.ServerCredentials.createInsecure())
    const pair = yield* KeyPair.read(certDir)
    const door = tls.createServer(
      { ...pair, ca, requestCert: ca !== undefined, ALPNProtocols: ["h2"], handshakeTimeout: 10_000, noDelay: true },
      (socket) => injector.injectConnection(socket),
    )
    door.maxConnections = 4096
    door.on("tlsClientError", (_, socket) => socket.destroy())
    yield* Effect.forkScoped(
      Effect.interruptible(
        KeyPair.follow(KeyPair.read(certDir), pair, (next) => door.setSecureContext({ ...next, ca })),
      ),
    )
    const port = yield* Listener.listen(
      Object.assign(door, { closeAllConnections: () => server.forceShutdown() }),
      address,
    )
    yield* Effect.addFinalizer(() => Effect.sync(() => server.tryShutdown(() => {})))
    return port
  })
