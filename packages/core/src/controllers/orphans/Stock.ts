import { Array as Arrays, Effect, Either, Redacted } from "effect"
import type { Account } from "../../api/Account.js"
import { Secret, secretValue } from "../../kube/Builtin.js"
import { digest } from "../../kube/Json.js"
import { Kube } from "../../kube/Kube.js"
import { keyOf } from "../../kube/Meta.js"
import { Cloud } from "../../ports/Cloud.js"
import type { CloudAccount } from "../../ports/CloudAccount.js"
import type { Holding } from "../../ports/CloudInventory.js"
import { parseTag } from "../../ports/driver/Holdings.js"
import { Installation } from "../../ports/Installation.js"
import { labelOf, type Place } from "./Places.js"

/** A holding, among those of all accounts. */
export interface Item extends Holding, Pick<Place, "cloud" | "account"> {
  /** What people name it by. The owner is part of it, so it never comes to mean another's resource of the same name. */
  readonly handle: string
  readonly owner: string
  readonly purpose: string
  /** Why it must wait for something that is not among the items, or could not be looked for. */
  readonly holdUp?: string | undefined
}

/** A place, with the regions that were searched in the end. With a `problem`, some or all of it was not. */
interface Searched extends Place {
  readonly problem?: string | undefined
}

export interface Stock {
  readonly places: ReadonlyArray<Searched>
  readonly items: ReadonlyArray<Item>
}

interface Visit {
  readonly place: Searched
  readonly opened?: CloudAccount
  readonly items: ReadonlyArray<Item>
}

const itemsOf = ({ cloud, account }: Place, holdings: ReadonlyArray<Holding>): ReadonlyArray<Item> =>
  holdings.flatMap((holding) => {
    const { id, tag, region, place } = holding
    const parts = parseTag(tag)
    const handle = digest([cloud, account, region ?? "", tag, id, place ?? ""]).slice(0, 12)
    return parts ? [{ ...holding, ...parts, cloud, account, handle }] : []
  })

/** Unlike a controller it needs no finalizer on the Secret, and so no running host. */
const open = ({ cloud, id: accountId, secretRef, assumeRole }: Account["spec"]) =>
  Effect.gen(function* () {
    const stored = secretRef && (yield* (yield* Kube).live.get(Secret, secretRef))
    if (secretRef && !stored) return yield* Effect.fail({ message: `The Secret ${keyOf(secretRef)} does not exist` })
    const entries = Object.keys(stored?.data ?? {}).map((key) => [key, secretValue(stored, key) ?? ""] as const)
    const secret = stored && Redacted.make(Object.fromEntries(entries))
    return yield* (yield* Cloud).open({ cloud, accountId, secret, assumeRole })
  })

const search = (place: Place, way: Account["spec"]) =>
  Effect.gen(function* () {
    const [{ id: installation }, opened] = [yield* Installation, yield* open(way)]
    const first = yield* opened.inventory({ installation, regions: place.regions })
    // What is listed globally, such as a bucket, can tell of a region that no object remembers.
    const regions = Arrays.union(
      place.regions,
      first.flatMap(({ region }) => region ?? []),
    ).sort()
    const all = regions.length > place.regions.length ? yield* opened.inventory({ installation, regions }) : first
    const problem = regions.length === 0 ? "No region is known, so only global resources were looked for" : undefined
    return { place: { ...place, regions, problem }, opened, items: itemsOf(place, all) }
  })

const visit = (place: Place): Effect.Effect<Visit, never, Kube | Cloud | Installation> =>
  Effect.catchAll(Effect.firstSuccessOf(place.ways.map((way) => search(place, way))), ({ message }) =>
    Effect.succeed({ place: { ...place, problem: message }, items: [] }),
  )

/** Adds what the peerings have at this account's ends. */
const withFittings = (visited: Visit, everything: ReadonlyArray<Item>): Effect.Effect<Visit> => {
  const { place, opened, items } = visited
  const looks = everything.flatMap((item) => {
    if (!item.joins || item.cloud !== place.cloud) return []
    const { source, target } = item.joins
    const sides = [
      { role: "source", near: source, far: target },
      { role: "target", near: target, far: source },
    ] as const
    return sides.flatMap((side) =>
      side.near.account === place.account && opened?.fittingsOf ? [opened.fittingsOf(item, side, items)] : [],
    )
  })
  return Effect.map(
    Effect.either(Effect.all(looks)),
    Either.match({
      onLeft: ({ message }) => ({ ...visited, place: { ...place, problem: message } }),
      onRight: (found) => ({ ...visited, items: [...items, ...itemsOf(place, found.flat())] }),
    }),
  )
}

/** The installation's resources in all these places. One that can't be read does not keep the others from it. */
export const take = (wanted: ReadonlyArray<Place>): Effect.Effect<Stock, never, Kube | Cloud | Installation> =>
  Effect.gen(function* () {
    const first = yield* Effect.forEach(wanted, visit, { concurrency: 4 })
    const marked = first.flatMap(({ items }) => items)
    const visits = yield* Effect.forEach(first, (each) => withFittings(each, marked), { concurrency: 4 })
    const places = visits.map(({ place }) => place)
    const holdUpOf = ({ cloud, joins }: Item) => {
      const accounts = [joins?.source.account, joins?.target.account]
      const unread = places.find((place) => place.problem && place.cloud === cloud && accounts.includes(place.account))
      return unread && `its routes in ${labelOf(unread)} could not be looked for`
    }
    return { places, items: visits.flatMap(({ items }) => items).map((item) => ({ ...item, holdUp: holdUpOf(item) })) }
  })
