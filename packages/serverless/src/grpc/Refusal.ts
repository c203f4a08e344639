import { status } from "@grpc/grpc-js"
import { ApiError } from "@infra/core"
import type { Reviews } from "@infra/core/internal"
import { Data } from "effect"

export type Code = keyof typeof status

/** How a call ends, if not with an answer. The message is for the caller. */
export class Refusal extends Data.TaggedError("Refusal")<{ readonly code: Code; readonly message: string }> {
  get status(): status {
    return status[this.code]
  }
}

const denials = {
  Unauthorized: "UNAUTHENTICATED",
  Forbidden: "PERMISSION_DENIED",
  TooManyRequests: "RESOURCE_EXHAUSTED",
  ServiceUnavailable: "UNAVAILABLE",
} as const

export const ofDenial = ({ reason, message }: Reviews.Denied): Refusal =>
  new Refusal({ code: denials[reason], message })

/** The caller's own rights have been checked by then, so a 403 is a quota's or an admission policy's. */
const codes: Readonly<Record<number, Code>> = {
  400: "INVALID_ARGUMENT",
  403: "FAILED_PRECONDITION",
  404: "NOT_FOUND",
  409: "ABORTED",
  410: "OUT_OF_RANGE",
  413: "INVALID_ARGUMENT",
  422: "INVALID_ARGUMENT",
}

/** What the API server has said of the request is passed on. Anything else may pass, and is `UNAVAILABLE`. */
export const ofError = (error: Error): Refusal => {
  if (error instanceof Refusal) return error
  const code = error instanceof ApiError && (error.reason === "AlreadyExists" ? "ALREADY_EXISTS" : codes[error.code])
  return new Refusal({ code: code || "UNAVAILABLE", message: error.message })
}
