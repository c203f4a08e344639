import type { IncomingMessage } from "node:http"
import { Effect } from "effect"
import { Refusal } from "./Refusal.js"

/** The whole body, so that nothing is done about a request that turns out too large or is cut short. */
export const read = (request: IncomingMessage, maxMiB: number): Effect.Effect<Buffer, Refusal> =>
  Effect.async((resume) => {
    const maxBytes = maxMiB << 20
    const tooLarge = () =>
      resume(
        new Refusal({ code: 413, reason: "RequestEntityTooLarge", message: `the body is larger than ${maxMiB} MiB` }),
      )
    if (Number(request.headers["content-length"]) > maxBytes) return tooLarge()
    const chunks: Array<Buffer> = []
    let size = 0
    request.on("data", (chunk: Buffer) => {
      size += chunk.length
      if (size > maxBytes) tooLarge()
      else chunks.push(chunk)
    })
    const slow = new Refusal({ code: 408, reason: "Timeout", message: "the body took more than five seconds" })
    const timer = setTimeout(() => resume(slow), 5000).unref()
    request.once("close", () => clearTimeout(timer))
    request.on("end", () => resume(Effect.succeed(Buffer.concat(chunks))))
    request.on("error", () =>
      resume(new Refusal({ code: 400, reason: "BadRequest", message: "the body was cut short" })),
    )
  })
