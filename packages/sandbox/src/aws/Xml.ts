import type { Reply } from "../system/Http.js"

export const escaped = (text: string): string => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)

const entities: Readonly<Record<string, string>> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" }

export const unescaped = (xml: string): string =>
  xml.replace(/&(#?)(\w+);/g, (entity, numeric: string, name: string) =>
    numeric ? String.fromCodePoint(Number(`0${name}`)) : (entities[name] ?? entity),
  )

/** The text of the first element with this name. */
export const textOf = (xml: Buffer | string, name: string): string | undefined =>
  new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml.toString())?.[1]

/** The content of each element with this name, which must not nest. */
export const contentsOf = (xml: Buffer | string, name: string): Array<string> =>
  Array.from(xml.toString().matchAll(new RegExp(`<${name}>(.*?)</${name}>`, "gs")), ([, content = ""]) => content)

/** An element for each field that has a value, which must be XML already. */
export const elements = (fields: Readonly<Record<string, string | undefined>>): string =>
  Object.entries(fields)
    .map(([name, content]) => (content === undefined ? "" : `<${name}>${content}</${name}>`))
    .join("")

/** The successful reply to an action that moto lacks. */
export const replyTo = (action: string, fields: Readonly<Record<string, string | undefined>>): Reply => ({
  status: 200,
  headers: { "content-type": "text/xml" },
  body: Buffer.from(elements({ [`${action}Response`]: elements(fields) })),
})

export const edited = (reply: Reply, edit: (xml: string) => string): Reply => ({
  ...reply,
  body: Buffer.from(edit(reply.body.toString())),
})

/** A `Describe` reply, taken apart around its outermost items and otherwise left as it was written. */
interface Listing {
  readonly items: ReadonlyArray<string>
  readonly withItems: (items: ReadonlyArray<string>, nextToken?: string) => Reply
}

/** EC2 calls the items of a list `item`, and the other query APIs `member`. */
export const listingOf = (reply: Reply, name: "item" | "member" = "item"): Listing => {
  const xml = reply.body.toString()
  const spans: Array<{ start: number; end: number }> = []
  let depth = 0
  let start = 0
  for (const { 0: tag, index } of xml.matchAll(new RegExp(`</?${name}>`, "g"))) {
    if (tag === `<${name}>` && depth++ === 0) start = index
    if (tag === `</${name}>` && --depth === 0) spans.push({ start, end: index + tag.length })
  }
  const before = xml.slice(0, spans[0]?.start ?? 0)
  const after = xml.slice(spans.at(-1)?.end ?? 0)
  return {
    items: spans.map(({ start, end }) => xml.slice(start, end)),
    withItems: (items, nextToken) => {
      const token = nextToken ? `<nextToken>${nextToken}</nextToken>` : ""
      const ending = after.replace(/<\/\w+>\s*$/, (closing) => token + closing)
      return { ...reply, body: Buffer.from(before + items.join("") + ending) }
    },
  }
}
