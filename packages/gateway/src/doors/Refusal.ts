import { Data } from "effect"

/** Why a client is not served, in the terms of both doors. The client reads the message. */
export class Refusal extends Data.TaggedError("Refusal")<{
  /** For the audit log and the metrics. */
  readonly reason: string
  readonly code: number
  readonly sqlState: string
  readonly status: number
  readonly message: string
}> {}

/** With MySQL's code for an error that has none of its own. */
export const general = (reason: string, status: number, message: string): Refusal =>
  new Refusal({ reason, code: 1105, sqlState: "HY000", status, message })

export const noPrefix = (): Refusal =>
  general("NoPrefix", 401, "Missing user name prefix. Log in as <prefix>.<user>, as in the connection Secret.")

export const noTls = (): Refusal =>
  general("NoTls", 400, "Connections using insecure transport are prohibited. Turn on TLS in the client.")

export const quotaSpent = (prefix: string): Refusal =>
  general(
    "QuotaSpent",
    403,
    `Due to the usage quota being exhausted, access to the cluster '${prefix}' has been restricted.`,
  )

export const suspended = (): Refusal => general("Suspended", 403, "The cluster has been suspended by its operator.")

export const unavailable = (): Refusal =>
  general("Unavailable", 503, "The cluster is not available right now. Try again later.")

const tooMany = (reason: string, message: string) =>
  new Refusal({ reason, code: 1040, sqlState: "08004", status: 429, message })

export const tooManyConnections = (): Refusal => tooMany("TooManyConnections", "Too many connections")

export const tooManyLogins = (): Refusal => tooMany("TooManyLogins", "Too many logins at once. Try again later.")

export const badHandshake = (): Refusal =>
  new Refusal({ reason: "BadHandshake", code: 1043, sqlState: "08S01", status: 400, message: "Bad handshake" })

/** Word for word what a backend says to a wrong password. */
export const accessDenied = (reason: string, user: string, address: string, hasPassword: boolean): Refusal =>
  new Refusal({
    reason,
    code: 1045,
    sqlState: "28000",
    status: 401,
    message: `Access denied for user '${user}'@'${address}' (using password: ${hasPassword ? "YES" : "NO"})`,
  })

/** The reason for an error with which a backend ended a login. */
export const reasonOf = (code: number): string => (code === 1045 ? "AccessDenied" : "BackendRefused")
