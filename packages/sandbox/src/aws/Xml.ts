import type { Reply } from "../system/Http.js"

export const escaped = (text: string): string => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)

/** The text of the first element with this name. */
export const textOf = (xml: Buffer | string, name: string): string | undefined =>
  new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml.toString())?.[1]

/** An EC2 `Describe` reply, taken apart around its outermost items and otherwise left as it was written. */
export interface Listing {
  readonly items: ReadonlyArray<string>
  readonly withItems: (items: ReadonlyArray<string>, nextToken?: string) => Reply
}

export const listingOf = (reply: Reply): Listing => {
  const xml = reply.body.toString()
  const spans: Array<{ start: number; end: number }> = []
  let depth = 0
  let start = 0
  for (const { 0: tag, index } of xml.matchAll(/<\/?item>/g)) {
    if (tag === "<item>" && depth++ === 0) start = index
    if (tag === "</item>" && --depth === 0) spans.push({ start, end: index + tag.length })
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
