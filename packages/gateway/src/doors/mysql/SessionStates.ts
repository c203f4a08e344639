import { isUtf8 } from "node:buffer"
import type { Socket } from "node:net"
import { Effect, Option, Schema } from "effect"
import { Broken } from "../net/Inbox.js"
import type { Open } from "../tenants/Tenants.js"
import { ask } from "./Aside.js"
import * as Backend from "./Backend.js"
import { Status, statusOfOk } from "./Codes.js"
import * as Packets from "./Packets.js"

/** What TiDB needs to go on with a session elsewhere. The token stands for the password, so neither is ever logged. */
export interface Saved {
  readonly states: string
  readonly token: Buffer
}

const cannotMigrate = 8146

const Bytes = Schema.instanceOf(Buffer).pipe(Schema.filter((bytes) => bytes.length > 0 && isUtf8(bytes)))
const Row = Schema.Tuple(Bytes, Bytes.pipe(Schema.filter((token) => token.length <= 8192)))
const Seconds = Schema.NumberFromString.pipe(Schema.int(), Schema.nonNegative())

/** `Refused` may pass, as when a lock is released. */
export const save = (socket: Socket, capabilities: number): Effect.Effect<Saved | "Refused" | "Unsupported", Broken> =>
  Effect.map(ask(socket, capabilities, "SHOW SESSION_STATES"), (answer) => {
    if ("error" in answer) return answer.error === cannotMigrate ? "Refused" : "Unsupported"
    return Option.match(Schema.decodeUnknownOption(Row)(answer.cells), {
      onNone: () => "Unsupported",
      onSome: ([states, token]) => ({ states: states.toString(), token }),
    })
  })

/** How long the session may be idle. Nothing if the backend does not say. */
export const idleMillis = (socket: Socket, capabilities: number): Effect.Effect<number | undefined, Broken> =>
  // The session's `sql_select_limit` may be 0.
  Effect.map(ask(socket, capabilities, "SELECT @@wait_timeout LIMIT 1"), (answer) => {
    const cell = "cells" in answer ? answer.cells[0]?.toString() : undefined
    const seconds = Option.getOrUndefined(Schema.decodeUnknownOption(Seconds)(cell))
    return seconds === 0 ? Number.POSITIVE_INFINITY : seconds && seconds * 1000
  })

/** In ASCII, which JSON allows, so that it reads the same in each character set that a client may have. */
const literalOf = (json: string, status: number) => {
  const ascii = json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
  return `'${status & Status.noEscapes ? ascii.replaceAll("'", "''") : ascii.replace(/[\\']/g, "\\$&")}'`
}

/** Logs in with the token and restores the session. An error's text may quote the session, so only its number is told. */
export const restore =
  (login: Packets.Response, { states, token }: Saved): Open<Backend.Opened> =>
  (link, trust) =>
    Effect.gen(function* () {
      const broken = (message: string) => new Broken({ message })
      // A token is too long for a length of one byte.
      const wanted = login.capabilities | Packets.Capability.sizedAuth
      const open = Backend.open({ ...login, capabilities: wanted }, token)
      const opened = yield* Effect.catchTag(open(link, trust), "Refusal", ({ code }) => broken(`error ${code}`))
      const { channel, capabilities, answer } = opened
      if (capabilities !== wanted) return yield* broken("lacks capabilities that the session has")
      if (answer[0] !== Packets.Kind.ok) return yield* broken("did not take the session's token")
      const sql = `SET SESSION_STATES ${literalOf(states, statusOfOk(answer, 0))}`
      const result = yield* ask(channel.release(), capabilities, sql)
      return "error" in result ? yield* broken(`did not take the session, with error ${result.error}`) : opened
    })
