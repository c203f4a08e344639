import { Effect } from "effect"
import type { FieldPacket, ResultSetHeader } from "mysql2"
import { loss } from "../net/Sockets.js"
import { general, type Refusal } from "../Refusal.js"
import type { Share } from "./Budget.js"
import * as Columns from "./Columns.js"
import { type Database, refusalOf } from "./Database.js"
import type { Limits } from "./Limits.js"

export interface Room {
  readonly limits: Pick<Limits, "rows" | "resultBytes">
  readonly share: Share
}

type Row = ReadonlyArray<Buffer | null>

const bodyOf = (types: ReadonlyArray<Columns.Column> | null, rows: string, header?: ResultSetHeader): string => {
  const affected = header ? String(header.affectedRows) : "null"
  // mysql2 reads the id as signed.
  const id = header ? `"${BigInt.asUintN(64, BigInt(header.insertId))}"` : "null"
  return `{"types":${JSON.stringify(types)},"rows":${rows},"rowsAffected":${affected},"sLastInsertID":${id}}`
}

/** The answer to a request that ran nothing. */
export const noResult: string = bodyOf(null, "null")

const lost = () =>
  general("ConnectionLost", 502, "The connection to the cluster was lost. The statement may or may not have run.")

const tooLarge = (limit: string) =>
  general("ResultTooLarge", 400, `The result has more than ${limit}. Select less, or page with LIMIT.`)

/**
 * Runs one statement, and gives the answer's JSON: of several results, as from CALL, the first. The rest of one that
 * is too large is read and dropped if the connection `isKept`, so that its transaction can go on.
 */
export const run = (database: Database, sql: string, room: Room, isKept: boolean): Effect.Effect<string, Refusal> =>
  Effect.async<string, Refusal>((resume) => {
    const { limits, share } = room
    const { socket } = database.link
    const rows: Array<string> = []
    let [results, bytes] = [0, 0]
    let columns: ReadonlyArray<Columns.Column> | undefined
    let encodings: ReadonlyArray<BufferEncoding> = []
    let header: ResultSetHeader | undefined
    let refusal: Refusal | undefined

    const cut = (why: Refusal) => {
      resume(why)
      socket.destroy()
    }
    const add = (row: Row) => {
      if (rows.length >= limits.rows) return tooLarge(`${limits.rows} rows`)
      const text = JSON.stringify(row.map((cell, i) => cell?.toString(encodings[i]) ?? null))
      const size = Buffer.byteLength(text)
      bytes += size
      rows.push(text)
      return bytes > limits.resultBytes ? tooLarge(`${limits.resultBytes} bytes`) : share.claim(size)
    }
    const onError = (error: NodeJS.ErrnoException & { readonly code: string; readonly fatal: boolean }) => {
      refusal = refusalOf(error)
      if (!refusal) cut(/PACKET_TOO_LARGE/.test(error.code) ? tooLarge(`${limits.resultBytes} bytes`) : lost())
    }

    // What ends the connection is told to it, and not to a query without a callback.
    database.connection.on("error", onError)
    database.connection
      .query(sql)
      .on("fields", (fields: ReadonlyArray<FieldPacket> | undefined) => {
        if (++results > 1) return
        columns = fields?.map(Columns.of)
        encodings = columns?.map(Columns.encodingOf) ?? []
      })
      .on("result", (result: unknown) => {
        if (results > 1 || refusal) return
        if (columns) refusal = add(result as Row)
        else header = result as ResultSetHeader
        if (refusal && !isKept) cut(refusal)
      })
      .on("error", onError)
      .on("end", () => {
        database.connection.off("error", onError)
        resume(refusal ?? Effect.succeed(bodyOf(columns ?? null, columns ? `[${rows.join(",")}]` : "null", header)))
      })
    // Nobody would learn how it ended, so a transaction must not go on.
    return Effect.sync(() => socket.destroy())
  }).pipe(Effect.raceFirst(Effect.mapError(loss(database.link.socket), lost)))
