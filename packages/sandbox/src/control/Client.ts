import { readFileSync } from "node:fs"
import { Effect } from "effect"
import { attempt, SandboxError } from "../SandboxError.js"
import { isSandbox, type Layout, remove } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Ledger from "../system/Ledger.js"
import * as Lock from "../system/Lock.js"
import { quote } from "../system/Shell.js"
import { loopback } from "../system/Sockets.js"
import { Contact, Failure, type Input, type Method, methods, type Output } from "./Protocol.js"

/** The supervisor's name in the ledger, and its log's. */
export const supervisorName = "supervisor"

const supervisorOf = (layout: Layout) =>
  Effect.map(Ledger.entries(layout), (all) =>
    all.find((entry) => entry.name === supervisorName && Ledger.isAlive(entry)),
  )

const contactOf = (layout: Layout) =>
  Effect.gen(function* () {
    // After a SIGKILL the contact file is still there, and its port may be somebody else's.
    if (!(yield* supervisorOf(layout))) {
      const remedy = `Start one with: infra-sandbox up --dir ${quote(layout.root)}`
      return yield* new SandboxError({ message: `no sandbox is up in ${layout.root}. ${remedy}` })
    }
    const text = yield* Effect.mapError(
      attempt("read the contact file", () => readFileSync(layout.contact)),
      () => new SandboxError({ message: `the sandbox in ${layout.root} is starting or stopping. Try again shortly.` }),
    )
    return yield* Http.decode(Contact, text)
  })

/** Asks the supervisor of a sandbox that is up. */
export const call = <M extends Method>(
  layout: Layout,
  method: M,
  input: Input<M>,
): Effect.Effect<Output<M>, SandboxError> =>
  Effect.gen(function* () {
    const { port, token } = yield* contactOf(layout)
    const { status, body } = yield* Http.send(`http://${loopback}:${port}/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(input),
    })
    if (status === 200) return yield* Http.decode(methods[method].output, body)
    return yield* new SandboxError(yield* Http.decode(Failure, body))
  })

/** Ends whatever a dead supervisor left running, and removes its data. It does nothing where a supervisor lives. */
export const sweep = (layout: Layout): Effect.Effect<void, SandboxError> =>
  Effect.zipRight(Ledger.reap(layout), remove(layout.run)).pipe(
    Effect.whenEffect(Lock.takeDirectory(layout.root)),
    Effect.scoped,
    Effect.asVoid,
  )

/** Stops every process of a sandbox and keeps only its logs. Says whether anything was running. */
export const down = (layout: Layout): Effect.Effect<boolean, SandboxError> =>
  Effect.gen(function* () {
    if (!isSandbox(layout)) {
      return yield* new SandboxError({ message: `${layout.root} is not a sandbox's directory. Name one with --dir.` })
    }
    const wasRunning = (yield* Ledger.entries(layout)).some(Ledger.isAlive)
    const supervisor = yield* supervisorOf(layout)
    if (supervisor) yield* Effect.orElse(Ledger.end(supervisor, "SIGTERM"), () => Ledger.end(supervisor, "SIGKILL"))
    yield* sweep(layout)
    return wasRunning
  })
