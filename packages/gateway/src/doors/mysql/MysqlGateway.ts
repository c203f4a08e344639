import { Context, Effect, Layer } from "effect"
import * as Audit from "../Audit.js"
import type { Monitor } from "../Monitor.js"
import * as Certificates from "../net/Certificates.js"
import * as Entrance from "../net/Entrance.js"
import { loss, part } from "../net/Sockets.js"
import * as Refusal from "../Refusal.js"
import type { StartError } from "../StartError.js"
import { Tenants } from "../tenants/Tenants.js"
import * as Backend from "./Backend.js"
import { Channel } from "./Channel.js"
import { statusOfOk } from "./Codes.js"
import { Conversation } from "./Conversation.js"
import * as Login from "./Login.js"
import * as Mover from "./Mover.js"
import * as Packets from "./Packets.js"
import { Relay } from "./Relay.js"

const make = (options: Entrance.Options) =>
  Effect.gen(function* () {
    const [tenants, audit, mover] = [yield* Tenants, yield* Audit.make("mysql"), yield* Mover.make]
    const certificates = yield* Certificates.follow(options.certDir)
    const inTime = Effect.timeoutFail({
      duration: Entrance.patienceOf(options),
      onTimeout: () => Refusal.general("SlowHandshake", 408, "The login took too long."),
    })
    /** The backends' own, as last seen, so that an unknown prefix meets what a known one would. */
    let defaultPlugin = Packets.nativePlugin

    const logIn = (client: Channel, { peer }: Entrance.Arrival, subject: Audit.Subject) =>
      Effect.gen(function* () {
        yield* tenants.admit(peer)
        const response = yield* inTime(Login.greet(client, (socket) => Certificates.secure(certificates, socket)))
        const user = response.user.toString()
        subject.user = user
        subject.database = response.database.toString() || undefined

        const opened = yield* tenants.connect(user, peer, Backend.open(response)).pipe(
          Effect.raceFirst(loss(client.socket)),
          Effect.catchTag("UnknownPrefix", () => inTime(Login.deny(client, defaultPlugin, user, peer.address))),
        )
        const { link } = opened
        defaultPlugin = opened.defaultPlugin
        subject.tenant = link.route.tenant
        subject.pod = link.backend.pod

        const ok = yield* inTime(Login.authenticate(client, opened))
        const refusal = link.seat()
        if (refusal) return yield* refusal
        client.write(ok)
        const terms = {
          peer,
          clientCapabilities: response.capabilities,
          maxPacket: response.maxPacket,
          isTidb: opened.isTidb,
          collation: response.collation,
          user: response.user.toString("latin1"),
          attributes: response.attributes.toString("latin1"),
          subject,
          audit,
        }
        const conversation = new Conversation(opened.capabilities, statusOfOk(ok, 0))
        const relay = new Relay(client.release(), opened.channel.release(), link, conversation, terms, mover)
        mover.add(relay)
        relay.start()
      }).pipe(Effect.scoped)

    const serve = (arrival: Entrance.Arrival) => {
      const [client, subject] = [new Channel(arrival.socket), audit.subject(arrival.peer)]
      return Effect.catchAll(logIn(client, arrival, subject), (error) =>
        Effect.sync(() => {
          if (error._tag === "Refusal") client.refuse(error)
          part(client.socket, 1_000)
          // A balancer's health check connects and leaves, and is no login.
          if (error._tag === "Refusal") audit.refused(subject, error.reason)
          else if (subject.user !== undefined) audit.refused(subject, "ClientClosed")
        }),
      )
    }

    return { port: yield* Entrance.open(options, { door: "mysql", serve }) }
  })

/** The door that speaks MySQL's protocol. */
export class MysqlGateway extends Context.Tag("@infra/gateway/MysqlGateway")<
  MysqlGateway,
  { readonly port: number }
>() {
  /** Serves until its scope closes, and then drains. */
  static readonly layer = (options: Entrance.Options): Layer.Layer<MysqlGateway, StartError, Tenants | Monitor> =>
    Layer.scoped(MysqlGateway, make(options))
}
