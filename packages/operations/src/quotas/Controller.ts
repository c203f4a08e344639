import {
  Account,
  type Cloud,
  type CloudQuota,
  Controller,
  Json,
  Kube,
  Provider,
  ProviderType,
  Rbac,
  Secret,
} from "@infra/core"
import { openAccount, withDeadline } from "@infra/core/internal"
import { Clock, Duration, Effect, Random } from "effect"
import { type Entry, failed, type Ledgers } from "./Ledger.js"

const patience = "2 minutes"

/** Every region that the Account's Providers offer, whether or not a Network is there yet. */
const regionsOf = Effect.fnUntraced(function* ({ metadata }: Account) {
  const kube = yield* Kube
  const regions = new Set<string>()
  for (const { spec } of yield* kube.list(Provider, { where: { "spec.account": metadata.name } })) {
    const type = yield* kube.get(ProviderType, { name: spec.type })
    for (const { name } of type?.spec.regions ?? []) regions.add(name)
  }
  return [...regions].sort()
})

/** Each quota fails by itself, so that one missing permission hides no other's figures. */
const readOne = (before: ReadonlyArray<Entry>, { read, ...name }: CloudQuota) =>
  Effect.zipWith(
    withDeadline(read, patience),
    Clock.currentTimeMillis,
    (found, at): ReadonlyArray<Entry> => (found ? [{ ...name, figures: { ...found, at }, failed: false }] : []),
  ).pipe(
    Effect.catchAll(({ message }) =>
      Effect.as(Effect.logWarning(`The quota ${name.quota} in ${name.region} is stale: ${message}`), [
        failed(before, name),
      ]),
    ),
  )

const readAll = (account: Account, regions: ReadonlyArray<string>, before: ReadonlyArray<Entry>) =>
  Effect.gen(function* () {
    if (regions.length === 0) return []
    // Its Secret is read from the server, so that this role need not be able to list everybody's.
    const kube = yield* Kube
    const quotas = yield* (yield* Effect.provideService(openAccount(account), Kube, {
      ...kube,
      ...kube.live,
    })).quotas?.(regions) ?? Effect.succeed([])
    return (yield* Effect.forEach(quotas, (quota) => readOne(before, quota), { concurrency: 4 })).flat()
  })

/** Keeps `ledgers` current. It writes nothing, neither to Kubernetes nor to a cloud. */
export const make = (interval: Duration.DurationInput, ledgers: Ledgers): Controller.Controller<Kube | Cloud> =>
  Controller.plain(Account, {
    name: "quota-exporter",
    permissions: [Rbac.read(Provider), Rbac.read(ProviderType), Rbac.allow(Secret, ["get"])],
    concurrency: 4,
    timeout: "30 minutes",
    backoff: { first: "1 second", max: interval },

    reconcile: Effect.fn("Account.readQuotas")(function* (account, run) {
      const { metadata, spec } = account
      const [regions, now] = [yield* regionsOf(account), yield* Clock.currentTimeMillis]
      const subject = Json.digest([spec, regions])
      const known = ledgers.get(metadata.uid)
      // A change to some status is no reason to ask the cloud.
      if (known?.subject === subject && now < known.dueAt) return yield* run.recheck(known.dueAt - now)

      const before = known?.entries ?? []
      const file = (dueAt: number, entries: ReadonlyArray<Entry>) =>
        ledgers.set(metadata.uid, { account: metadata.name, cloud: spec.cloud, subject, dueAt, entries })
      const wait = Duration.toMillis(interval) * (yield* Random.nextRange(0.9, 1.1))
      yield* run.recheck(wait)
      const entries = yield* Effect.onError(readAll(account, regions, before), () =>
        Effect.sync(() =>
          file(
            0,
            before.map((entry) => failed(before, entry)),
          ),
        ),
      )
      // The Account may have gone meanwhile, and been forgotten already.
      if (yield* (yield* Kube).get(Account, metadata)) file(now + wait, entries)
    }),
  })
