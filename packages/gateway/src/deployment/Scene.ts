import { type CloudDialect, type KubeClient, Owner, type Ref, type StringMap } from "@infra/core"
import type { Home } from "@infra/serverless/internal"
import type { Effect } from "effect"
import type { Gateway } from "../api/Gateway.js"

export interface Settings {
  /** The image of `infra-provider`, which the data planes must be able to pull. */
  readonly image: string
  /** `HOST:PORT` of the management API, as the data planes reach it. */
  readonly managerAddress: string
  /** The CA of its certificate, in PEM. It is asked for at least hourly. */
  readonly managerCa: Effect.Effect<string, Error>
  /** A ServiceAccount without any right, whose tokens the gateways get. It is the management API's `gatewayAccount`. */
  readonly account: Required<Ref>
}

/** One Gateway, in its pool. */
export interface Scene {
  readonly gateway: Gateway
  readonly owner: Owner.Owner
  readonly home: Home.Home
  readonly plane: KubeClient
  /** Absent on an existing cluster. */
  readonly dialect: CloudDialect | undefined
  readonly run: Home.Run<typeof Gateway>
}

export const doors = {
  mysql: { name: "gateway-mysql", port: 4000, containerPort: 4000 },
  http: { name: "gateway-http", port: 443, containerPort: 8443 },
} as const
export type Door = keyof typeof doors

export const metadataOf = ({ owner, home }: Scene, name: string): Required<Ref> & { readonly labels: StringMap } => ({
  name,
  namespace: home.namespace,
  labels: Owner.labelsOf(owner),
})

export const serviceHostOf = ({ home }: Scene, door: Door): string => `${doors[door].name}.${home.namespace}.svc`
