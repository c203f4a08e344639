import { Effect } from "effect"
import { type Call, listOf } from "./Call.js"
import { Refusal } from "./Rule.js"

/** For each filter that a describe knows, an item's values. That named `tag` gives them as `key=value`. */
export type Fields<A> = Readonly<Record<string, (item: A) => ReadonlyArray<string | undefined>>>

/** The items that pass all of an EC2 call's filters. Wildcards are not known. */
export const apply = <A>(call: Call, items: ReadonlyArray<A>, fields: Fields<A>): Effect.Effect<Array<A>, Refusal> =>
  Effect.reduce(
    [...call.params].filter(([field]) => /^Filter\.\d+\.Name$/.test(field)),
    [...items],
    (kept, [field, name]) => {
      const tag = /^tag:(.*)/.exec(name)?.[1]
      const valuesOf = fields[tag === undefined ? name : "tag"]
      if (!valuesOf) return new Refusal({ code: "InvalidFilter", message: `The filter ${name} is invalid` })
      const wanted = listOf(call, field.replace(/Name$/, "Value")).map((value) => (tag ? `${tag}=${value}` : value))
      return Effect.succeed(kept.filter((item) => wanted.some((value) => valuesOf(item).includes(value))))
    },
  )
