import { Effect, Option, Runtime } from "effect"
import { AuditReports } from "./audit/AuditReports.js"
import { type Door, Monitor } from "./Monitor.js"

/** Who a connection is, as far as that is known. It never holds a password, a statement or a session. */
export interface Subject {
  readonly connection: number
  readonly address: string
  readonly port: number
  user?: string
  database?: string | undefined
  tenant?: string
  pod?: string
}

/** The connection audit log. Its calls are plain, since the relay runs outside Effect. */
export interface Audit {
  readonly subject: (peer: { readonly address: string; readonly port: number }) => Subject
  readonly refused: (subject: Subject, reason: string) => void
  readonly connected: (subject: Subject) => void
  readonly changingUser: (subject: Subject, newUser: string) => void
  readonly moved: (subject: Subject, fromPod: string) => void
  readonly disconnected: (subject: Subject, reason: string) => void
}

/** Names are the client's to choose, and so is their length. */
const cut = (name: string | undefined) => name?.slice(0, 128)

export const make = (door: Door): Effect.Effect<Audit, never, Monitor> =>
  Effect.gen(function* () {
    const { logins, connections } = yield* Monitor
    const reports = Option.getOrUndefined(yield* Effect.serviceOption(AuditReports))
    const run = Runtime.runSync(yield* Effect.runtime())
    const write = (event: string, subject: Subject, more?: object) => {
      const fields = { audit: "connection", door, ...subject, user: cut(subject.user), database: cut(subject.database) }
      run(Effect.annotateLogs(Effect.logInfo(event), { ...fields, ...more }))
      if (subject.tenant) reports?.add(subject.tenant, { message: event, ...fields, ...more })
    }
    let count = 0
    connections.set({ door }, 0)
    return {
      subject: ({ address, port }) => ({ connection: ++count, address, port }),
      refused: (subject, reason) => {
        logins.inc({ door, outcome: reason })
        write("Refused", subject, { reason })
      },
      connected: (subject) => {
        logins.inc({ door, outcome: "Connected" })
        connections.inc({ door })
        write("Connected", subject)
      },
      changingUser: (subject, newUser) => write("ChangingUser", subject, { newUser: cut(newUser) }),
      moved: (subject, fromPod) => write("Moved", subject, { fromPod }),
      disconnected: (subject, reason) => {
        connections.dec({ door })
        write("Disconnected", subject, { reason })
      },
    }
  })
