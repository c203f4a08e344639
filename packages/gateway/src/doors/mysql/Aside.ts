import type { Socket } from "node:net"
import { Effect } from "effect"
import { Broken } from "../net/Inbox.js"
import { Command } from "./Codes.js"
import { Conversation } from "./Conversation.js"
import { decode, type Reader } from "./Fields.js"
import { Capability, frame, Kind, parseError } from "./Packets.js"

/** An error's number, or the cells of the first row. There are none if the answer had no row or was too large. */
type Answer = { readonly error: number } | { readonly cells: ReadonlyArray<Buffer | null> }

/** Escaped, this much still fits one frame. */
const maxAnswerBytes = 2 << 20

const cellsIn = (row: Reader) => {
  const cells: Array<Buffer | null> = []
  while (!row.isDone) cells.push(row.cell())
  return cells
}

const answerOf = (bytes: Buffer, capabilities: number): Answer => {
  const packets: Array<Buffer> = []
  for (let at = 0; at < bytes.length; at += 4 + bytes.readUIntLE(at, 3))
    packets.push(bytes.subarray(at + 4, at + 4 + bytes.readUIntLE(at, 3)))
  const last = packets.at(-1)
  if (last?.[0] === Kind.error) return { error: parseError(last).code }
  const row = packets[(packets[0]?.[0] ?? 0) + (capabilities & Capability.deprecateEof ? 1 : 2)]
  return { cells: (row && row !== last && decode(row, cellsIn)) || [] }
}

/**
 * Runs a statement of the gateway's own on a paused, quiet connection. If it succeeds, the whole answer has been read,
 * and the connection is paused and quiet again. Otherwise it is of no more use.
 */
export const ask = (socket: Socket, capabilities: number, sql: string): Effect.Effect<Answer, Broken> =>
  Effect.async((resume) => {
    const conversation = new Conversation(capabilities, 0)
    const chunks: Array<Buffer> = []
    let size = 0
    const stop = () => void socket.pause().off("data", onData).off("close", onClose)
    const finish = (result: Effect.Effect<Answer, Broken>) => {
      stop()
      resume(result)
    }
    const onClose = () => finish(new Broken({ message: "closed the connection" }))
    const onData = (chunk: Buffer) => {
      size += chunk.length
      if (size > maxAnswerBytes) chunks.length = 0
      else chunks.push(chunk)
      conversation.push(chunk)
      if (conversation.isInDoubt) finish(new Broken({ message: "malformed answer" }))
      else if (conversation.isAnswered) finish(Effect.succeed(answerOf(Buffer.concat(chunks), capabilities)))
    }
    if (socket.destroyed) return onClose()
    conversation.command(Command.query, 0)
    socket.on("data", onData).on("close", onClose).resume()
    socket.write(frame(0, Buffer.concat([Buffer.of(Command.query), Buffer.from(sql)])))
    return Effect.sync(stop)
  })
