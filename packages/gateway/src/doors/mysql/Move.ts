import { Effect, Option } from "effect"
import type { Route } from "../Routes.js"
import type { Service } from "../tenants/Tenants.js"
import type { Response } from "./Packets.js"
import type { Relay } from "./Relay.js"
import * as SessionStates from "./SessionStates.js"

/** All but `Moved` and `Lost` leave the connection where it was. */
export type Outcome = "Moved" | "NoBackend" | "Unsupported" | "Refused" | "Failed" | "Lost"

/** A connection that owes the gateway an answer cannot be given back to its client, so this is long. */
const saveTimeout = "30 seconds"
const restoreTimeout = "10 seconds"

const none = Buffer.alloc(0)
const utf8mb4 = 46

/** The saved session names the database, which may have been dropped since the login. */
const loginOf = ({ terms, conversation }: Relay): Response => ({
  capabilities: conversation.capabilities,
  maxPacket: terms.maxPacket,
  // A change of user can name one that a login's single byte cannot.
  collation: terms.collation > 0xff ? utf8mb4 : terms.collation,
  user: Buffer.from(terms.user, "latin1"),
  attributes: Buffer.from(terms.attributes, "latin1"),
  database: none,
  proof: none,
})

/** The timeout is asked for second, since a statement changes what is saved, such as the warnings. */
const save = (relay: Relay) =>
  Effect.gen(function* () {
    const [socket, { capabilities }] = [relay.backend, relay.conversation]
    const saved = yield* SessionStates.save(socket, capabilities)
    const idleMillis = yield* SessionStates.idleMillis(socket, capabilities)
    if (idleMillis === undefined) return "Unsupported"
    relay.endWhenIdleFor(idleMillis)
    return saved
  }).pipe(
    Effect.timeout(saveTimeout),
    Effect.orElseSucceed(() => "Lost" as const),
  )

const restore = (tenants: Service, relay: Relay, route: Route, saved: SessionStates.Saved) =>
  tenants.tryEach(relay.link.prefix, route, relay.terms.peer, SessionStates.restore(loginOf(relay), saved)).pipe(
    Effect.timeout(restoreTimeout),
    // Failing closes the new link.
    Effect.filterOrFail(Option.exists(({ link, channel }) => relay.adopt(link, channel.socket))),
    Effect.scoped,
    Effect.match({ onSuccess: (): Outcome => "Moved", onFailure: (): Outcome => "Failed" }),
  )

/** One attempt to move a relay that is held. */
export const attempt = (tenants: Service, relay: Relay): Effect.Effect<Outcome> =>
  Effect.gen(function* () {
    // Another server is not even asked: its error would replace the session's warnings and its ROW_COUNT().
    if (!relay.terms.isTidb) return "Unsupported"
    const route = yield* tenants.successors(relay.link)
    if (!route) return "NoBackend"
    const saved = yield* save(relay)
    return typeof saved === "string" ? saved : yield* restore(tenants, relay, route, saved)
  })
