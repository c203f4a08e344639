import * as net from "node:net"
import * as tls from "node:tls"
import { Effect } from "effect"
import { listen } from "../../../../sandbox/src/system/Sockets.js"
import { Channel } from "../../../src/doors/mysql/Channel.js"
import { integer, sized } from "../../../src/doors/mysql/Fields.js"
import * as Packets from "../../../src/doors/mysql/Packets.js"
import { forTest, host, pair } from "./Stage.js"

/** What a migration carries. */
interface States {
  note: string
  waitTimeout: number
}

interface Session {
  user: string
  readonly socket: net.Socket
  states: States
  isInTransaction: boolean
  hasLock: boolean
}

type Fault = "no token" | "no statement" | "bad token" | "bad states"

const secureContext = tls.createSecureContext(pair)

const ok = (session?: Session) => Buffer.of(0, 0, 0, session?.isInTransaction ? 3 : 2, 0, 0, 0)
const error = (code: number) => Buffer.concat([Buffer.of(0xff), integer(code, 2), Buffer.from("#HY000no")])
const tokenOf = (username: string) => JSON.stringify({ username, signature: "s".repeat(344) })

const cell = (text: string | null) => {
  if (text === null) return Buffer.of(0xfb)
  const bytes = Buffer.from(text)
  return bytes.length > 0xffff ? Buffer.concat([Buffer.of(0xfd), integer(bytes.length, 3), bytes]) : sized(bytes)
}

const row = (session: Session, ...cells: Array<string | null>) => {
  const eof = Buffer.of(0xfe, 0, 0, session.isInTransaction ? 3 : 2, 0)
  const varchar = Buffer.of(12, 46, 0, 0, 1, 0, 0, 0xfd, 0, 0, 0, 0, 0)
  const columns = cells.map((_, i) => Buffer.concat([...["def", "", "", "", `c${i}`, ""].map(cell), varchar]))
  return [Buffer.of(cells.length), ...columns, eof, Buffer.concat(cells.map(cell)), eof]
}

const parseCommand = (bytes: Buffer) => {
  const size = bytes.length < 4 ? Number.POSITIVE_INFINITY : 4 + bytes.readUIntLE(0, 3)
  return bytes.length < size ? undefined : bytes.subarray(4, size)
}

/**
 * A stand-in for TiDB's session migration, with a few statements of its own. It takes any password, and has no idle
 * timer, so a connection that ends for idleness was ended by the gateway.
 */
export const start = async (name: string) => {
  const pod = {
    sessions: new Set<Session>(),
    /** The first two words of each statement. */
    statements: [] as Array<string>,
    fault: undefined as Fault | undefined,
    /** SET SESSION_STATES waits for this. */
    gate: Promise.resolve() as Promise<unknown>,
  }

  const answer = async (session: Session, sql: string): Promise<Array<Buffer>> => {
    const { states } = session
    const [, verb = "", rest = ""] = /^(\S+(?: \S+)?) ?(.*)$/s.exec(sql) ?? []
    pod.statements.push(verb)
    if (verb === "SHOW SESSION_STATES") {
      if (pod.fault === "no statement") return [error(1064)]
      if (session.isInTransaction || session.hasLock) return [error(8146)]
      return row(session, JSON.stringify(states), pod.fault === "no token" ? null : tokenOf(session.user))
    }
    if (verb === "SELECT @@wait_timeout") return row(session, String(states.waitTimeout))
    if (verb === "SELECT WHERE") return row(session, `${name} ${session.user} ${states.note}`)
    if (verb === "SET SESSION_STATES") {
      await pod.gate
      const literal = /^'((?:[^'\\]+|\\.)*)'$/s.exec(rest)?.[1]
      if (literal === undefined || pod.fault === "bad states") return [error(1064)]
      session.states = JSON.parse(literal.replace(/\\(.)/gs, "$1"))
    } else if (verb === "SET NOTE") states.note = rest
    else if (verb === "SET TIMEOUT") states.waitTimeout = Number(rest)
    else if (verb === "BEGIN" || verb === "COMMIT") session.isInTransaction = verb === "BEGIN"
    else if (verb === "LOCK" || verb === "UNLOCK") session.hasLock = verb === "LOCK"
    else return [error(1064)]
    return [ok(session)]
  }

  const converse = async (session: Session) => {
    let bytes = Buffer.alloc(0)
    for await (const chunk of session.socket) {
      bytes = Buffer.concat([bytes, chunk])
      const command = parseCommand(bytes)
      if (!command) continue
      bytes = bytes.subarray(4 + command.length)
      if (command[0] === 0x01) return
      if (command[0] === 0x11) session.user = command.toString("utf8", 1, command.indexOf(0))
      const packets = command[0] === 0x03 ? await answer(session, command.toString("utf8", 1)) : [ok(session)]
      session.socket.write(Buffer.concat(packets.map((packet, i) => Packets.frame(i + 1, packet))))
    }
  }

  const serve = (raw: net.Socket) =>
    Effect.gen(function* () {
      const channel = new Channel(raw.on("error", () => {}))
      channel.write(Packets.greeting())
      const { capabilities } = yield* Effect.fromNullable(Packets.parsePreamble(yield* channel.read()))
      channel.upgrade((socket) => new tls.TLSSocket(socket, { isServer: true, secureContext }).on("error", () => {}))
      const payload = yield* channel.read()
      const { user, proof } = yield* Effect.fromNullable(Packets.parseResponse(payload, capabilities))
      if (!payload.includes("tidb_session_token\0")) {
        channel.write(Packets.authSwitch(Packets.nativePlugin))
        yield* channel.read()
      } else if (String(proof) !== tokenOf(String(user)) || pod.fault === "bad token") return channel.write(error(1045))
      channel.write(ok())
      const states = { note: "", waitTimeout: 28_800 }
      const session = { user: String(user), socket: channel.release(), states, isInTransaction: false, hasLock: false }
      pod.sessions.add(session)
      yield* Effect.ignore(Effect.tryPromise(() => converse(session)))
      pod.sessions.delete(session)
    })

  const server = net.createServer({ noDelay: true }, (socket) => Effect.runFork(Effect.ignore(serve(socket))))
  return Object.assign(pod, { backend: { pod: name, host, port: await forTest(listen(server)) } })
}
