import type { Claim, CloudCall, CloudResource, Update } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Effect } from "effect"
import { documentOf, type Statements, says } from "../Policies.js"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"

export const gone: <A, E>(call: Effect.Effect<A, E>) => Effect.Effect<A | undefined, E> = tolerate("NoSuchEntity")

/** IAM refuses a second one of the same name. */
export const traitsOf = ({
  consistencyWindow,
}: Session): Pick<CloudResource, "consistencyWindow" | "uniqueName" | "holdsData"> => ({
  consistencyWindow,
  uniqueName: true,
  holdsData: false,
})

/** All that one of IAM's list calls gives. */
export const listed = <Page extends { readonly Marker?: string | undefined }>(
  list: (Marker: string | undefined) => CloudCall<Page>,
  namesOf: (page: Page) => ReadonlyArray<string | undefined> | undefined,
): CloudCall<ReadonlyArray<string>> =>
  Driver.allPages(
    list,
    (page) => page.Marker,
    (page) => namesOf(page)?.filter((name) => name !== undefined),
  )

/** One way in which a role or a user comes by permissions. */
interface Source {
  /** Completes "had to ... <name>". */
  readonly removal: string
  readonly list: CloudCall<ReadonlyArray<string>>
  readonly remove: (name: string) => CloudCall<unknown>
}

/** The calls for a role's or a user's permissions, which IAM has twice under different names. */
export interface Permissions {
  readonly inline: Omit<Source, "removal"> & {
    readonly get: (name: string) => CloudCall<{ readonly PolicyDocument?: string | undefined }>
    readonly put: (name: string, document: string) => CloudCall<unknown>
  }
  readonly others: ReadonlyArray<Source>
}

const ourPolicy = "infra-provider"

/** A loan is an inline policy of its own, which comes and goes with another owner. */
export const loanPolicyOf = ({ owner }: Claim): string => `${ourPolicy}-loan-${owner.id}`

/** The id of the owner whose loan this inline policy is, if it is one. */
export const borrowerIn = (policy: string): string | undefined =>
  new RegExp(`^${ourPolicy}-loan-([0-9a-f]{32})$`).exec(policy)?.[1]

const isOurs = (name: string) => name === ourPolicy || borrowerIn(name) !== undefined

const removals = ({ inline, others }: Permissions, isKept?: typeof isOurs): CloudCall<ReadonlyArray<Update>> => {
  const list = Effect.map(inline.list, (names) => names.filter((name) => !isKept?.(name)))
  const sources = [{ ...inline, removal: "delete the inline policy", list }, ...others]
  return Effect.forEach(sources, ({ removal, list, remove }) =>
    Effect.map(list, (names) =>
      names.map((name) => ({ description: `${removal} ${name}`, apply: gone(remove(name)) })),
    ),
  ).pipe(Effect.map((updates) => updates.flat()))
}

/** What leaves it with these permissions and, but for loans, no others. */
export const allowOnly = (permissions: Permissions, grants: Statements): CloudCall<ReadonlyArray<Update>> =>
  Effect.gen(function* () {
    const { get, put } = permissions.inline
    const extra = yield* removals(permissions, isOurs)
    if (says((yield* gone(get(ourPolicy)))?.PolicyDocument, grants)) return extra
    return [{ description: "set its permissions", apply: put(ourPolicy, documentOf(grants)) }, ...extra]
  })

/** IAM deletes only a role or a user that is bare. */
export const strip = (permissions: Permissions): CloudCall<void> =>
  Effect.flatMap(removals(permissions), (updates) => Effect.forEach(updates, ({ apply }) => apply, { discard: true }))
