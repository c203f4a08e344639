import type { Metrics } from "@infra/core"
import { Collector } from "@infra/core/internal"
import { Clock, Duration, Effect, type Scope } from "effect"
import { type Entry, type Ledgers, unopened } from "./Ledger.js"

const labelNames = ["account", "cloud", "region", "resource", "quota"] as const

type Row = Pick<Entry, "figures" | "failed"> & {
  readonly labels: Readonly<Record<(typeof labelNames)[number], string>>
}

const rowsOf = (ledgers: Ledgers): ReadonlyArray<Row> =>
  [...ledgers.values()].flatMap(({ account, cloud, dueAt, entries }) =>
    (entries.length === 0 && dueAt === 0 ? [{ ...unopened, figures: undefined, failed: true }] : entries).map(
      ({ figures, failed, ...name }) => ({ labels: { account, cloud, ...name }, figures, failed }),
    ),
  )

/** A scrape reads only memory. A quota that has never been read has no figures, rather than zeros. */
export const publish = (
  interval: Duration.DurationInput,
  ledgers: Ledgers,
): Effect.Effect<void, never, Metrics | Scope.Scope> => {
  const gauge = (name: string, help: string, read: (row: Row, now: number) => number | undefined) =>
    Collector.gauge(
      { name: `infra_quota_${name}`, help, labelNames },
      Effect.map(Clock.currentTimeMillis, (now) =>
        rowsOf(ledgers).flatMap((row) => {
          const value = read(row, now)
          return value === undefined ? [] : [[row.labels, value] as const]
        }),
      ),
    )
  const oldestMillis = 3 * Duration.toMillis(interval) + 60_000
  return Effect.all(
    [
      gauge("limit", "The quota, as last read.", ({ figures }) => figures?.limit),
      gauge("usage", "How much of it is used, as last read.", ({ figures }) => figures?.usage),
      gauge("read_timestamp_seconds", "When it was last read.", ({ figures }) => figures && figures.at / 1000),
      gauge("stale", "1 if its last refresh failed, or is long overdue.", ({ figures, failed }, now) =>
        Number(failed || !figures || now - figures.at > oldestMillis),
      ),
    ],
    { discard: true },
  )
}
