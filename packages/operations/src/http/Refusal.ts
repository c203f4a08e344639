import type { ServerResponse } from "node:http"
import { Data } from "effect"

/** An answer of our own to a request that is not served. */
export class Refusal extends Data.TaggedError("Refusal")<{
  readonly code: number
  /** One CamelCase word. */
  readonly reason: string
  /** It is sent to the caller. */
  readonly message: string
}> {}

export const tooManyRequests = (message: string): Refusal =>
  new Refusal({ code: 429, reason: "TooManyRequests", message })

export const notFound = (message: string): Refusal => new Refusal({ code: 404, reason: "NotFound", message })

/** For a failure that is not a refusal yet. */
export const unavailable = (error: { readonly message: string }): Refusal =>
  error instanceof Refusal ? error : new Refusal({ code: 503, reason: "ServiceUnavailable", message: error.message })

const headersFor: Readonly<Record<number, Readonly<Record<string, string>>>> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
}

/** Sends it as a Kubernetes `Status`, which `kubectl get --raw` can show. */
export const send = (response: ServerResponse, { code, reason, message }: Refusal): void => {
  if (response.headersSent) return void response.destroy()
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", message, reason, code }
  // The rest of a body is not worth reading for the sake of a connection.
  const connection = response.req.complete ? {} : { connection: "close" }
  response
    .writeHead(code, { "content-type": "application/json", ...connection, ...headersFor[code] })
    .end(`${JSON.stringify(status)}\n`)
}
