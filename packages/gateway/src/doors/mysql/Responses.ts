import { Command, fullFrame, Status, statusOfOk, wordAt } from "./Codes.js"
import { Kind } from "./Packets.js"

/** What the next packet is. `file` is the verdict on a file that the client is sending. */
type Stage = "first" | "file" | "columns" | "columnsEnd" | "rows" | "definitions"

/** `more` is a response that goes on, and `lost` one that makes no sense. */
type Outcome = "more" | "done" | "failed" | "lost"

const eof = 0xfe
const localFile = 0xfb

/** How much of a packet is needed to judge it: an OK up to its status. */
export const headBytes = 21

/** Finds the end of each response, from the beginnings of its packets. */
export class Responses {
  /** The server's flags, as last sent. An error carries none. */
  status: number
  private readonly hasEof: boolean
  private stage: Stage = "first"
  private left = 0

  constructor(status: number, hasEof: boolean) {
    this.status = status
    this.hasEof = hasEof
  }

  get awaitsFile(): boolean {
    return this.stage === "file"
  }

  /** Takes a packet of the answer to `command`, whose payload begins at `at`. */
  next(command: number, bytes: Buffer, at: number, length: number): Outcome {
    const kind = length > 0 ? bytes[at] : undefined
    if (kind === Kind.error) return this.finish("failed")
    switch (this.stage) {
      case "first":
        return this.first(command, kind, bytes, at, length)
      case "file":
        return kind === Kind.ok ? this.endResult(statusOfOk(bytes, at)) : "lost"
      case "definitions":
        return --this.left > 0 ? "more" : this.finish("done")
      case "columns":
        if (--this.left === 0) this.stage = this.hasEof ? "columnsEnd" : "rows"
        return "more"
      case "columnsEnd": {
        if (kind !== eof) return "lost"
        const status = wordAt(bytes, at + 3)
        // A cursor's rows come only when they are fetched.
        return command === Command.execute && status & Status.cursor ? this.endResult(status) : this.enter("rows", 0)
      }
      case "rows":
        // A row begins like that only if its first cell fills the frame.
        return kind === eof && length < fullFrame ? this.endResult(this.statusOfEnd(bytes, at, length)) : "more"
    }
  }

  private first(command: number, kind: number | undefined, bytes: Buffer, at: number, length: number): Outcome {
    switch (command) {
      case Command.query:
      case Command.execute:
        if (kind === Kind.ok) return this.endResult(statusOfOk(bytes, at))
        if (kind === localFile) return this.enter("file", 0)
        if (kind === undefined || kind > 0xfc) return "lost"
        return this.enter("columns", kind === 0xfc ? wordAt(bytes, at + 1) : kind)
      case Command.prepare: {
        if (kind !== Kind.ok) return "lost"
        const count = this.packetsFor(wordAt(bytes, at + 5)) + this.packetsFor(wordAt(bytes, at + 7))
        return count > 0 ? this.enter("definitions", count) : "done"
      }
      case Command.fetch:
      case Command.listFields:
        this.stage = "rows"
        return this.next(command, bytes, at, length)
      case Command.statistics:
        return "done"
      case Command.changeUser:
        return kind === Kind.ok ? this.endResult(statusOfOk(bytes, at)) : "more"
      default:
        if (kind === eof) return this.endResult(this.statusOfEnd(bytes, at, length))
        return kind === Kind.ok ? this.endResult(statusOfOk(bytes, at)) : "lost"
    }
  }

  private packetsFor(definitions: number): number {
    return definitions > 0 && this.hasEof ? definitions + 1 : definitions
  }

  /** An old EOF has five bytes, and the OK that replaces it at least seven. */
  private statusOfEnd(bytes: Buffer, at: number, length: number): number {
    return length < 7 ? wordAt(bytes, at + 3) : statusOfOk(bytes, at)
  }

  private enter(stage: Stage, left: number): Outcome {
    this.stage = stage
    this.left = left
    return "more"
  }

  private endResult(status: number): Outcome {
    this.status = status
    return this.finish(status & Status.moreResults ? "more" : "done")
  }

  private finish(outcome: Outcome): Outcome {
    this.stage = "first"
    return outcome
  }
}
