import { Clock, Effect, Schema } from "effect"
import { checkWriteGuard } from "./Api.js"
import { type KubeError, Unreachable } from "./Errors.js"
import * as Kind from "./Kind.js"
import type { KubeClient } from "./Kube.js"
import type { Ref } from "./Meta.js"
import * as Rehearsal from "./Rehearsal.js"

export const ServiceAccount: Kind.Resource = Kind.make({
  apiVersion: "v1",
  kind: "ServiceAccount",
  schema: Kind.NoBody,
})

const decodeToken = Schema.decodeUnknown(
  Schema.Struct({ status: Schema.Struct({ token: Schema.String, expirationTimestamp: Schema.Date }) }),
)

/** A ServiceAccount's token. The server may give it a shorter life than was asked for. */
export const requestToken = (
  { api }: KubeClient,
  account: Ref,
  spec: { readonly expirationSeconds: number; readonly audiences?: ReadonlyArray<string> },
): Effect.Effect<{ readonly token: string; readonly expirationTimestamp: Date }, KubeError> =>
  Effect.gen(function* () {
    if (yield* Rehearsal.isOn) {
      const expirationTimestamp = new Date((yield* Clock.currentTimeMillis) + spec.expirationSeconds * 1000)
      return { token: Rehearsal.notYetKnown, expirationTimestamp }
    }
    yield* checkWriteGuard
    const reply = yield* api.request(ServiceAccount, account, "token", {
      apiVersion: "authentication.k8s.io/v1",
      kind: "TokenRequest",
      spec,
    })
    return (yield* Effect.mapError(decodeToken(reply), () => new Unreachable({ message: "the reply holds no token" })))
      .status
  })
