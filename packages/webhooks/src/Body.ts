import type { IncomingMessage } from "node:http"
import { Effect } from "effect"
import * as Review from "./Review.js"

const maxBytes = 7 << 20
/** Far beyond any real object, and far below what would overflow the stack of a decoder or a diff. */
const maxDepth = 200
/** Well above the largest object that makes sense, and few enough to decode and report on in a moment. */
const maxValues = 50_000
/** Half of the time after which the API server gives up on a webhook. */
const maxSeconds = 5

const receive = (request: IncomingMessage) =>
  Effect.async<string, Review.Response>((resume) => {
    const chunks: Array<Buffer> = []
    let size = 0
    // The rest of a refused body is read and dropped, since a sender that is cut off may never see the answer.
    request.on("data", (chunk: Buffer) => {
      size += chunk.length
      if (size < maxBytes) chunks.push(chunk)
      else resume(Effect.fail(Review.refused(413, "the request is 7 MiB or more")))
    })
    request.once("end", () => resume(Effect.succeed(Buffer.concat(chunks).toString())))
    request.once("error", () => resume(Effect.fail(Review.refused(400, "the request was cut short"))))
  })

/** Checked on the text, because parsing millions of brackets would itself hold up every other request. */
const excessOf = (json: string): string | undefined => {
  let depth = 0
  let values = 0
  let quoted = false
  for (let i = 0; i < json.length && depth <= maxDepth && values <= maxValues; i++) {
    const character = json[i]
    if (character === "\\") i++
    else if (character === '"') quoted = !quoted
    else if (quoted) continue
    else if (character === ",") values++
    else if (character === "{" || character === "[") depth++
    else if (character === "}" || character === "]") depth--
  }
  if (depth > maxDepth) return `is nested more than ${maxDepth} deep`
  return values > maxValues ? `has more than ${maxValues} values` : undefined
}

/** The text of a request, or the refusal of one that is too large, too slow or too deep to be worth decoding. */
export const read = (request: IncomingMessage): Effect.Effect<string, Review.Response> =>
  receive(request).pipe(
    Effect.timeoutFail({
      duration: `${maxSeconds} seconds`,
      onTimeout: () => Review.refused(408, `the request did not arrive within ${maxSeconds} seconds`),
    }),
    Effect.tap((text) => {
      const excess = excessOf(text)
      return excess ? Effect.fail(Review.refused(400, `the request ${excess}`)) : Effect.void
    }),
  )
