import type { Socket } from "node:net"
import { Effect } from "effect"
import type { Broken } from "../net/Inbox.js"
import * as Refusal from "../Refusal.js"
import * as Backend from "./Backend.js"
import type { Channel } from "./Channel.js"
import * as Packets from "./Packets.js"

type Step<A> = Effect.Effect<A, Broken | Refusal.Refusal>

const { Capability, Kind } = Packets

/** What `caching_sha2_password` says to a proof: that OK follows, or that it needs the password itself. */
const fastPath = Buffer.of(Kind.moreData, 3)
const fullLogin = Buffer.of(Kind.moreData, 4)

const wouldBeInClear = () =>
  Refusal.general(
    "NoBackendTls",
    502,
    "This gateway has no TLS to the cluster, so the account must use mysql_native_password.",
  )

const maxRounds = 8

/** Greets the client, starts TLS, and reads who it says it is. */
export const greet = (client: Channel, secure: (socket: Socket) => Socket): Step<Packets.Response> =>
  Effect.gen(function* () {
    client.write(Packets.greeting())
    const request = Packets.parsePreamble(yield* client.read())
    if (!request) return yield* Refusal.badHandshake()
    if (!(request.capabilities & Capability.tls)) return yield* Refusal.noTls()
    client.upgrade(secure)
    return Packets.parseResponse(yield* client.read(), request.capabilities) ?? (yield* Refusal.badHandshake())
  })

/** Carries the client's packets over unread, until the backend decides. Gives its OK, which is yet to be sent. */
export const authenticate = (
  client: Channel,
  { channel: backend, capabilities, answer: first }: Backend.Opened,
): Step<Buffer> =>
  Effect.gen(function* () {
    let answer = first
    for (let round = 0; round < maxRounds; round++) {
      if (answer[0] === Kind.ok) return answer
      if (answer[0] === Kind.error) return yield* Backend.refusalOf(answer)
      if (answer.equals(fullLogin) && !(capabilities & Capability.tls)) return yield* wouldBeInClear()
      client.write(answer)
      if (!answer.equals(fastPath)) backend.write(yield* client.read())
      answer = yield* Effect.mapError(backend.read(), Refusal.unavailable)
    }
    return yield* Refusal.badHandshake()
  })

/** Plays a backend that is given a wrong password for an account with this plugin. */
export const deny = (client: Channel, plugin: string, user: string, address: string): Step<never> =>
  Effect.gen(function* () {
    const isSha2 = plugin === Packets.sha2Plugin
    client.write(Packets.authSwitch(isSha2 ? plugin : Packets.nativePlugin))
    const hasPassword = !Packets.isEmptyProof(yield* client.read())
    if (isSha2 && hasPassword) {
      client.write(fullLogin)
      yield* client.read()
    }
    return yield* Refusal.accessDenied("UnknownPrefix", user, address, hasPassword)
  })
