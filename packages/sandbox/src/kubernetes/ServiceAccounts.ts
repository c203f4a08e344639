import type { Ref } from "@infra/core/kube"
import { Effect, Schema } from "effect"
import { SandboxError } from "../SandboxError.js"
import * as Http from "../system/Http.js"
import type { ApiServer } from "./ApiServer.js"

const Issued = Schema.Struct({ status: Schema.Struct({ token: Schema.String }) })
const yearSeconds = 365 * 24 * 3600

/** A token of a ServiceAccount that outlasts any sandbox. */
export const tokenOf = (server: ApiServer, { namespace, name }: Ref): Effect.Effect<string, SandboxError> =>
  Effect.gen(function* () {
    const { status, body } = yield* server.send(`/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
      method: "POST",
      body: JSON.stringify({ spec: { expirationSeconds: yearSeconds } }),
    })
    if (status === 201) return (yield* Http.decode(Issued, body)).status.token
    return yield* new SandboxError({ message: `the ${server.name} gave ${status} for a token of ${namespace}/${name}` })
  })
