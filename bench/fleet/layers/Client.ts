import { Kube, type KubeClient } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import type { Address } from "../Kinds.js"

/** A client of one of the world's servers, with a connection of its own and the options that a Shoot's has. */
export const connect = ({ url, ca }: Address, server: string): Effect.Effect<KubeClient, never, Scope.Scope> => {
  const endpoint = { server: new URL(`${url}/${server}`), headers: {}, tls: { ca, rejectUnauthorized: true } }
  return Kube.connect(
    { endpoint: Effect.succeed(endpoint), refused: () => Effect.void },
    { fieldManager: "infra-provider", cluster: server, outageAfter: "15 seconds" },
  )
}
