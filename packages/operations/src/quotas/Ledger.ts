import type { CloudQuota } from "@infra/core"

type Name = Pick<CloudQuota, "region" | "resource" | "quota">

/** What is known of one quota. A refresh that fails leaves the last figures, and marks them. */
export interface Entry extends Name {
  readonly figures: { readonly limit: number; readonly usage: number; readonly at: number } | undefined
  readonly failed: boolean
}

/** Stands for all quotas of an Account of which none is known, so that its failure shows. */
export const unopened = { region: "", resource: "", quota: "" } as const

interface Ledger {
  readonly account: string
  readonly cloud: string
  /** What the entries were read for. */
  readonly subject: string
  /** Zero if the Account could not be opened. */
  readonly dueAt: number
  readonly entries: ReadonlyArray<Entry>
}

/** By the Account's uid. */
export type Ledgers = Map<string, Ledger>

export const failed = (before: ReadonlyArray<Entry>, { region, resource, quota }: Name): Entry => ({
  region,
  resource,
  quota,
  figures: before.find((entry) => entry.region === region && entry.quota === quota)?.figures,
  failed: true,
})
