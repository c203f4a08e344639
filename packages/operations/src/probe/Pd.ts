import { Driver, maybe } from "@infra/core/internal"
import { Schema } from "effect"
import { type Finding, up } from "./Reading.js"

// What PD says of its members, and of TiKV's stores, all of which report to it.

export const Members = Schema.Array(Schema.Struct({ name: Schema.String, health: Schema.Boolean }))

const Store = Schema.Struct({
  address: Schema.String,
  state_name: Schema.String,
  labels: maybe(Schema.Array(Schema.Struct({ key: Schema.String, value: Schema.String }))),
})

export const Stores = Schema.Struct({ stores: maybe(Schema.Array(Schema.Struct({ store: Store }))) })

export const Replication = Schema.Struct({ "max-replicas": Schema.Int })

const listed = (names: ReadonlyArray<string>) => Driver.abridged(names.map((name) => name.slice(0, 63)).sort())

/** PD answers 200 however many are sick. */
export const ofMembers = (members: typeof Members.Type): Finding => {
  const sick = members.filter(({ health }) => !health).map(({ name }) => name)
  if (sick.length === 0 && members.length > 0) return up
  const problem = `${sick.length} of ${members.length} members are unhealthy: ${listed(sick)}`
  return { state: 2 * sick.length < members.length ? "Degraded" : "Down", problem }
}

/** An Offline store is being drained, and serves meanwhile. With three copies, two silent stores can stop a Region. */
export const ofStores = ({ stores }: typeof Stores.Type): Finding => {
  const tikv = (stores ?? [])
    .map(({ store }) => store)
    .filter(({ state_name, labels }) => state_name !== "Tombstone" && !labels?.some(isTiFlash))
  const silent = tikv.filter(({ state_name }) => state_name !== "Up" && state_name !== "Offline")
  if (tikv.length === 0) return { state: "Down", problem: "PD knows no store" }
  if (silent.length === 0) return up
  const names = listed(silent.map(({ address }) => address.split(/[.:]/)[0] ?? address))
  const problem = `${silent.length} of ${tikv.length} stores do not report to PD: ${names}`
  return { state: silent.length > 1 ? "Down" : "Degraded", problem }
}

const isTiFlash = ({ key, value }: { readonly key: string; readonly value: string }) =>
  key === "engine" && value.startsWith("tiflash")
