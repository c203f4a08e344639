import type { Controller, Kind, KubeError, Owner } from "@infra/core"
import type { Effect } from "effect"
import type { Claim } from "../api/Keyspace.js"
import type { Limits, Tenant, TenantStatus } from "../api/Tenant.js"
import type { Home } from "../pools/Home.js"

interface Run extends Controller.PlainRun {
  readonly status: () => TenantStatus
  readonly report: (fields: TenantStatus) => Effect.Effect<void>
  readonly save: (fields: TenantStatus) => Effect.Effect<void, KubeError>
}

/** A tenant of either kind. */
export interface Party {
  readonly kind: Kind.Resource
  readonly tenant: Tenant
  readonly owner: Owner.Owner
  readonly run: Run
}

/** The same in its pool. */
export interface Scene extends Party {
  readonly home: Home
  /** As they were asked for. */
  readonly limits: Limits
  readonly revision: Claim["revision"]
}

const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/** 89 bits of a digest that no tenant can steer to another's. Accounts have it in their names, so this form stays. */
export const prefixOf = ({ id }: Owner.Owner): string =>
  Array.from({ length: 15 }, (_, place) => alphabet[Number((BigInt(`0x${id}`) / 62n ** BigInt(place)) % 62n)]).join("")
