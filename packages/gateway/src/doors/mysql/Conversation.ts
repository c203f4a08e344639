import { Command, fullFrame, Status } from "./Codes.js"
import { Capability } from "./Packets.js"
import { headBytes, Responses } from "./Responses.js"

const known: ReadonlySet<number> = new Set(Object.values(Command).filter((code) => code !== Command.quit))

/** Of commands that await an answer, and of unfinished statements. A client that has more is not followed. */
const maxTracked = 1024

/** Follows commands and their answers, to tell when a session could move. Once in doubt, it never says so again. */
export class Conversation {
  /** The backend's, with what COM_SET_OPTION has changed. */
  capabilities: number
  private readonly responses: Responses
  /** The code and the argument of each command that awaits its answer. */
  private readonly pending: Array<number> = []
  /** Prepared statements with an open cursor, or with long data. */
  private unfinished: Set<number> | undefined
  private isLost = false
  /** How much of the backend's present frame is yet to come. */
  private ahead = 0
  /** The start of a frame that cannot be judged yet. */
  private held: Buffer | undefined
  private wasFull = false

  constructor(capabilities: number, status: number) {
    this.capabilities = capabilities
    this.responses = new Responses(status, !(capabilities & Capability.deprecateEof))
  }

  /** Whether every command has had its whole answer. */
  get isAnswered(): boolean {
    return !this.isLost && this.pending.length === 0 && this.ahead === 0 && !this.held
  }

  get isInDoubt(): boolean {
    return this.isLost
  }

  get isAtBoundary(): boolean {
    return this.isAnswered && !(this.responses.status & Status.inTransaction) && !this.unfinished?.size
  }

  command(code: number, argument: number): void {
    // While a file is sent, what looks like a command may be a piece of it.
    if (!known.has(code) || this.responses.awaitsFile || this.pending.length >= 2 * maxTracked) this.isLost = true
    if (this.isLost) return
    if (code === Command.longData) this.mark(argument, true)
    else if (code === Command.closeStatement) this.mark(argument, false)
    else this.pending.push(code, argument)
  }

  /** Takes what the backend sent. */
  push(input: Buffer): void {
    if (this.isLost) return
    const chunk = this.held ? Buffer.concat([this.held, input]) : input
    let at = this.ahead
    while (at + 4 <= chunk.length && !this.isLost) {
      const length = chunk.readUIntLE(at, 3)
      if (at + 4 + Math.min(length, headBytes) > chunk.length) break
      if (!this.wasFull) this.packet(chunk, at + 4, length)
      this.wasFull = length === fullFrame
      at += 4 + length
    }
    this.ahead = Math.max(at - chunk.length, 0)
    this.held = at < chunk.length && !this.isLost ? Buffer.from(chunk.subarray(at)) : undefined
  }

  private packet(bytes: Buffer, at: number, length: number): void {
    const code = this.pending[0]
    const outcome = code === undefined ? "lost" : this.responses.next(code, bytes, at, length)
    if (outcome === "more") return
    this.pending.shift()
    const argument = this.pending.shift() ?? 0
    // After a change of user that failed, servers differ on who the session is.
    if (outcome === "lost" || (outcome === "failed" && code === Command.changeUser)) this.isLost = true
    else this.settle(code, argument, outcome === "done")
  }

  private settle(code: number | undefined, argument: number, isDone: boolean): void {
    const { status } = this.responses
    if (code === Command.execute) this.mark(argument, isDone && (status & Status.cursor) !== 0)
    else if (!isDone) return
    else if (code === Command.fetch) this.mark(argument, !(status & Status.lastRow))
    else if (code === Command.resetStatement) this.mark(argument, false)
    else if (code === Command.resetConnection || code === Command.changeUser) this.unfinished = undefined
    else if (code === Command.setOption) {
      this.capabilities &= ~Capability.multiStatements
      if (argument === 0) this.capabilities |= Capability.multiStatements
    }
  }

  private mark(statement: number, isUnfinished: boolean): void {
    if (!isUnfinished) return void this.unfinished?.delete(statement)
    this.unfinished ??= new Set()
    if (this.unfinished.add(statement).size > maxTracked) this.isLost = true
  }
}
