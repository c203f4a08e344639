import { randomUUID } from "node:crypto"
import { Effect, type Scope } from "effect"
import type { SandboxError } from "../SandboxError.js"
import { Directory, remove, write } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import { type Input, type Method, methods, type Output } from "./Protocol.js"

export type Handlers = {
  readonly [M in Method]: (input: Input<M>) => Effect.Effect<Output<M>, { readonly message: string }>
}

const isMethod = (name: string): name is Method => Object.hasOwn(methods, name)

const dispatch = <M extends Method>(handlers: Handlers, method: M, body: Buffer) =>
  Effect.flatMap(Http.decode(methods[method].input, body), handlers[method]).pipe(
    Effect.match({
      onSuccess: (output) => Http.json(200, output),
      onFailure: ({ message }) => Http.json(400, { message }),
    }),
  )

/** Serves whoever can read the contact file, which exists for as long as the scope. */
export const serve = (handlers: Handlers): Effect.Effect<void, SandboxError, Directory | Scope.Scope> =>
  Effect.gen(function* () {
    const token = randomUUID()
    const url = yield* Http.serve((request) => {
      const method = request.url?.slice(1) ?? ""
      return request.headers.authorization === `Bearer ${token}` && isMethod(method)
        ? Effect.flatMap(Http.bodyOf(request), (body) => dispatch(handlers, method, body))
        : Effect.succeed(Http.json(403, { message: "the supervisor refused the request" }))
    })
    const contact = JSON.stringify({ port: Number(new URL(url).port), token })
    yield* Effect.acquireRelease(write((yield* Directory).contact, contact), (file) =>
      Effect.ignoreLogged(remove(file)),
    )
  })
