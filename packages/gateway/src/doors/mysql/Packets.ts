import { randomBytes } from "node:crypto"
import type { Parsed } from "../net/Inbox.js"
import type { Refusal } from "../Refusal.js"
import { decode, integer, type Reader, sized, terminated } from "./Fields.js"

export const Capability = {
  database: 0x8,
  protocol41: 0x200,
  tls: 0x800,
  secureConnection: 0x8000,
  multiStatements: 0x1_0000,
  pluginAuth: 0x8_0000,
  attributes: 0x10_0000,
  sizedAuth: 0x20_0000,
  deprecateEof: 0x100_0000,
} as const

/** The first byte of a packet. */
export const Kind = { ok: 0x00, moreData: 0x01, changeUser: 0x11, authSwitch: 0xfe, error: 0xff } as const

/** Without compression, which would hide the commands, and without what only some backends have. */
export const offered = 0x013f_ae8f

/** The most that a packet of a login may hold. Clients send a few hundred bytes. */
export const maxLoginPacket = 16 << 10

export const nativePlugin = "mysql_native_password"
export const sha2Plugin = "caching_sha2_password"
const tokenPlugin = "tidb_session_token"
/** No account has it, so the backend answers with an auth switch that carries its own salt. */
const unknownPlugin = "auth_unknown_plugin"

interface Frame {
  readonly sequence: number
  readonly payload: Buffer
}

export const parseFrame = (bytes: Buffer): Parsed<Frame> => {
  if (bytes.length < 4) return "incomplete"
  const size = 4 + bytes.readUIntLE(0, 3)
  if (size > 4 + maxLoginPacket) return "malformed"
  if (bytes.length < size) return "incomplete"
  return { value: { sequence: bytes.readUInt8(3), payload: bytes.subarray(4, size) }, size }
}

export const frame = (sequence: number, payload: Buffer): Buffer =>
  Buffer.concat([integer(payload.length, 3), integer(sequence & 0xff, 1), payload])

/** Printable, since some clients read it up to a NUL. */
const newSalt = () => Buffer.from(randomBytes(20).map((byte) => 0x21 + (byte % 94)))

export const greeting = (): Buffer => {
  const salt = newSalt()
  return Buffer.concat([
    integer(10, 1),
    terminated("8.0.11-TiDB-serverless"),
    // The connection id. No session has 0, so a client that sends `KILL` with it ends nobody else's work.
    integer(0, 4),
    terminated(salt.subarray(0, 8)),
    integer(offered & 0xffff, 2),
    // utf8mb4_bin, and autocommit.
    integer(46, 1),
    integer(2, 2),
    integer(offered >>> 16, 2),
    integer(21, 1),
    Buffer.alloc(10),
    terminated(salt.subarray(8)),
    terminated(nativePlugin),
  ])
}

interface Greeting {
  readonly version: string
  readonly capabilities: number
  readonly plugin: string
}

export const parseGreeting = (payload: Buffer): Greeting | undefined =>
  decode(payload, (reader) => {
    if (reader.integer(1) !== 10) return undefined
    const version = reader.terminated().toString()
    reader.bytes(13)
    const low = reader.integer(2)
    reader.bytes(3)
    const capabilities = low + reader.integer(2) * 0x1_0000
    reader.bytes(10 + Math.max(13, reader.integer(1) - 8))
    return { version, capabilities, plugin: reader.terminated().toString() }
  })

/** The first 32 bytes of a response, which alone are a request for TLS. */
interface Preamble {
  readonly capabilities: number
  readonly maxPacket: number
  readonly collation: number
}

/** Names stay bytes, since their character set is the client's. */
interface Identity {
  readonly user: Buffer
  readonly database: Buffer
  readonly attributes: Buffer
}

export interface Response extends Preamble, Identity {
  readonly proof: Buffer
}

const none = Buffer.alloc(0)

const preambleIn = (reader: Reader): Preamble => {
  const preamble = { capabilities: reader.integer(4), maxPacket: reader.integer(4), collation: reader.integer(1) }
  reader.bytes(23)
  return preamble
}

/** Skips the plugin's name before them. */
const attributesIn = (reader: Reader, capabilities: number) => {
  if (capabilities & Capability.pluginAuth) reader.terminated()
  return capabilities & Capability.attributes && !reader.isDone ? reader.sized() : none
}

const shortProofIn = (reader: Reader, capabilities: number) =>
  capabilities & Capability.secureConnection ? reader.bytes(reader.integer(1)) : reader.terminated()

export const parsePreamble = (payload: Buffer): Preamble | undefined => {
  const preamble = decode(payload, preambleIn)
  return preamble && preamble.capabilities & Capability.protocol41 ? preamble : undefined
}

/** `capabilities` are those of the request for TLS, which count if the two differ. */
export const parseResponse = (payload: Buffer, capabilities: number): Response | undefined =>
  decode(payload, (reader) => ({
    ...preambleIn(reader),
    capabilities,
    user: reader.terminated(),
    proof: capabilities & Capability.sizedAuth ? reader.sized() : shortProofIn(reader, capabilities),
    database: capabilities & Capability.database ? reader.terminated() : none,
    attributes: attributesIn(reader, capabilities),
  }))

export const preamble = ({ capabilities, maxPacket, collation }: Preamble): Buffer =>
  Buffer.concat([integer(capabilities, 4), integer(maxPacket, 4), integer(collation, 1), Buffer.alloc(23)])

const ending = (capabilities: number, attributes: Buffer, plugin = unknownPlugin) => [
  terminated(plugin),
  capabilities & Capability.attributes ? sized(attributes) : none,
]

/** The proof is for our salt and useless to the backend. A stand-in keeps its `using password` true. */
export const response = (given: Response, token?: Buffer): Buffer =>
  Buffer.concat([
    preamble(given),
    terminated(given.user),
    sized(token ?? Buffer.alloc(isEmptyProof(given.proof) ? 0 : 20, "*")),
    given.capabilities & Capability.database ? terminated(given.database) : none,
    ...ending(given.capabilities, given.attributes, token && tokenPlugin),
  ])

export const isEmptyProof = (proof: Buffer): boolean => proof.length === 0 || (proof.length === 1 && proof[0] === 0)

interface ChangeUser extends Identity {
  readonly hasPassword: boolean
  readonly collation: number | undefined
}

export const parseChangeUser = (payload: Buffer, capabilities: number): ChangeUser | undefined =>
  decode(payload.subarray(1), (reader) => ({
    user: reader.terminated(),
    hasPassword: !isEmptyProof(shortProofIn(reader, capabilities)),
    database: reader.terminated(),
    collation: reader.isDone ? undefined : reader.integer(2),
    attributes: attributesIn(reader, capabilities),
  }))

export const changeUser = (given: Identity, collation: number, capabilities: number): Buffer =>
  Buffer.concat([
    integer(Kind.changeUser, 1),
    terminated(given.user),
    sized(none),
    terminated(given.database),
    integer(collation, 2),
    ...ending(capabilities, given.attributes),
  ])

export const authSwitch = (plugin: string): Buffer =>
  Buffer.concat([integer(Kind.authSwitch, 1), terminated(plugin), terminated(newSalt())])

/** An error in place of a greeting has no SQL state. */
export const error = ({ code, sqlState, message }: Refusal, hasGreeted = true): Buffer =>
  Buffer.concat([
    integer(Kind.error, 1),
    integer(code, 2),
    Buffer.from(hasGreeted ? `#${sqlState}${message}` : message),
  ])

export const parseError = (payload: Buffer): Pick<Refusal, "code" | "sqlState" | "message"> => {
  const [, sqlState = "HY000", message = ""] = /^(?:#(.{5}))?(.*)$/s.exec(payload.subarray(3).toString()) ?? []
  return { code: payload.length < 3 ? 1105 : payload.readUInt16LE(1), sqlState, message }
}
