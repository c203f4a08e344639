import type { Filter, UnsuccessfulItem } from "@aws-sdk/client-ec2"
import type { Claim, CloudCall, CloudResource } from "@infra/core"
import { Driver } from "@infra/core/internal"
import { Effect } from "effect"
import type { Session } from "../Session.js"
import { ownerKey } from "../Tags.js"

interface Paged {
  readonly NextToken?: string | undefined
}

interface Query extends Paged {
  readonly Filters: Array<Filter>
}

interface BatchReply {
  readonly Unsuccessful?: ReadonlyArray<UnsuccessfulItem> | undefined
  readonly $metadata: object
}

/** EC2 makes a second one for a second create, whatever its tags say. */
export const traitsOf = ({
  consistencyWindow,
}: Session): Pick<CloudResource, "consistencyWindow" | "uniqueName" | "holdsData"> => ({
  consistencyWindow,
  uniqueName: false,
  holdsData: false,
})

/** All that a describe call lists with one filter. */
export const filtered = <Page extends Paged, A>(
  filter: Filter,
  describe: (query: Query) => CloudCall<Page>,
  itemsOf: (page: Page) => ReadonlyArray<A> | undefined,
): CloudCall<ReadonlyArray<A>> =>
  Driver.allPages(
    (NextToken: string | undefined) => describe({ Filters: [filter], NextToken }),
    (page) => page.NextToken,
    itemsOf,
  )

/** EC2 resources have no name of their own, so they are found by the owner tag, or else by the id on record. */
export const search = <Page extends Paged, A>(
  claim: Claim,
  recorded: { readonly filter: string; readonly id: string | undefined },
  describe: (query: Query) => CloudCall<Page>,
  itemsOf: (page: Page) => ReadonlyArray<A> | undefined,
): CloudCall<ReadonlyArray<A>> => {
  const all = (Name: string, value: string) => filtered({ Name, Values: [value] }, describe, itemsOf)
  return Effect.flatMap(all(`tag:${ownerKey}`, claim.tag), (tagged) =>
    tagged.length === 0 && recorded.id ? all(recorded.filter, recorded.id) : Effect.succeed(tagged),
  )
}

/**
 * Calls that take a list answer 200 and list what failed. This throws such a failure as the SDK would have, so that it
 * is classified, counted and audited like any other.
 */
export const unlessUnsuccessful = ({ Unsuccessful: [failed] = [], $metadata }: BatchReply): BatchReply => {
  if (!failed) return { $metadata }
  const { Code: name = "Unsuccessful", Message } = failed.Error ?? {}
  throw Object.assign(new Error(Message), { name, $metadata: { ...$metadata, httpStatusCode: 400 } })
}
