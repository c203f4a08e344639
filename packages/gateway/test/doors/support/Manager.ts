import { createRequire } from "node:module"
import * as grpc from "@grpc/grpc-js"
import { loadSync } from "@grpc/proto-loader"
import { Effect, type Scope } from "effect"

export interface Call {
  readonly method: string
  readonly authorization: unknown
  readonly request: unknown
}

/** A message of routes.proto, or the status to fail with. */
export type Answer = object | grpc.status

/** A gRPC server of routes.proto on loopback, until the scope closes. Gives its port. */
export const start = (
  pair: { readonly cert: string; readonly key: string },
  answer: (call: Call) => Answer,
): Effect.Effect<number, never, Scope.Scope> =>
  Effect.gen(function* () {
    const proto = "@infra/serverless/proto/pingcap/serverless/v1alpha1/routes.proto"
    const definitions = loadSync(createRequire(import.meta.url).resolve(proto), { defaults: true })
    const handler =
      (method: string): grpc.handleUnaryCall<unknown, unknown> =>
      ({ metadata, request }, respond) => {
        const given = answer({ method, authorization: metadata.get("authorization")[0], request })
        if (typeof given === "number") respond({ code: given })
        else respond(null, given)
      }
    const server = new grpc.Server()
    const service = definitions["pingcap.serverless.v1alpha1.Routes"] as grpc.ServiceDefinition
    server.addService(service, Object.fromEntries(Object.keys(service).map((name) => [name, handler(name)])))
    yield* Effect.addFinalizer(() => Effect.sync(() => server.forceShutdown()))
    const keys = [{ cert_chain: Buffer.from(pair.cert), private_key: Buffer.from(pair.key) }]
    return yield* Effect.async<number>((resume) =>
      server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createSsl(null, keys), (error, port) =>
        resume(error ? Effect.die(error) : Effect.succeed(port)),
      ),
    )
  })
