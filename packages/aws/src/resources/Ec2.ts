import type { Filter } from "@aws-sdk/client-ec2"
import { type Claim, type CloudCall, CloudError, type CloudResource } from "@infra/core"
import { Effect } from "effect"
import type { Session } from "../Session.js"
import { ownerKey } from "../Tags.js"

export interface Query {
  readonly Filters: Array<Filter>
  readonly NextToken?: string | undefined
}

/** EC2 makes a second one for a second create, whatever its tags say. */
export const traitsOf = ({
  consistencyWindow,
}: Session): Pick<CloudResource, "consistencyWindow" | "uniqueName" | "holdsData"> => ({
  consistencyWindow,
  uniqueName: false,
  holdsData: false,
})

/** EC2 resources have no name of their own, so they are found by the owner tag, or else by the id on record. */
export const search = <Page extends { readonly NextToken?: string | undefined }, A>(
  claim: Claim,
  recorded: { readonly filter: string; readonly id: string | undefined },
  describe: (query: Query) => CloudCall<Page>,
  itemsOf: (page: Page) => ReadonlyArray<A> | undefined,
): CloudCall<ReadonlyArray<A>> => {
  const all = (Name: string, value: string) =>
    Effect.gen(function* () {
      const items: Array<A> = []
      let NextToken: string | undefined
      // A page can be empty and still have a successor.
      do {
        const page: Page = yield* describe({ Filters: [{ Name, Values: [value] }], NextToken })
        items.push(...(itemsOf(page) ?? []))
        NextToken = page.NextToken
      } while (NextToken)
      return items
    })
  return Effect.flatMap(all(`tag:${ownerKey}`, claim.tag), (tagged) =>
    tagged.length === 0 && recorded.id ? all(recorded.filter, recorded.id) : Effect.succeed(tagged),
  )
}

/** The SDK types every field as optional. A create that gives no id has an unknown outcome. */
export const createdId = (id: string | undefined): Effect.Effect<string, CloudError> =>
  id ? Effect.succeed(id) : new CloudError({ kind: "Unavailable", message: "EC2 accepted a create, but gave no id" })
