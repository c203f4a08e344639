import { appendFileSync } from "node:fs"
import { Audit, messageOf } from "@infra/core/internal"
import { Effect, HashMap, Layer } from "effect"
import { fieldsOf } from "./Logging.js"
import { StartupError } from "./StartupError.js"

export interface AuditLog {
  readonly layer: Layer.Layer<never>
  /** Checks that the log can be written. Entries wait for this, so no decision goes unrecorded during the start. */
  readonly open: Effect.Effect<void, StartupError>
}

/** JSON lines in the file at `path`, or for `-` on standard output. */
export const make = (path = "-"): Effect.Effect<AuditLog> =>
  Effect.zipWith(Effect.makeLatch(), Effect.clock, (opened, clock) => {
    let isOpen = false
    // Nothing is buffered or kept open, so an exit loses no line and the file can be rotated by renaming it.
    const append = (text: string) =>
      Effect.try({
        try: () => (path === "-" ? void process.stdout.write(text) : appendFileSync(path, text, { mode: 0o600 })),
        catch: (cause) => `cannot write the audit log ${path}: ${messageOf(cause)}`,
      })

    const record = Effect.fnUntraced(function* (entry: Audit.Entry) {
      // Even an open latch would put the fiber aside for a turn.
      if (!isOpen) yield* opened.await
      isOpen = true
      const time = new Date(clock.unsafeCurrentTimeMillis()).toISOString()
      const reconcile = yield* Effect.logAnnotations
      const line = JSON.stringify({
        time,
        ...entry,
        by: HashMap.isEmpty(reconcile) ? undefined : fieldsOf(reconcile),
      })
      // A full disk must not stop the control plane, and the entry survives in the ordinary log.
      yield* Effect.catchAll(append(`${line}\n`), (problem) => Effect.logError(`${problem}; the entry was ${line}`))
    })

    return {
      layer: Layer.succeed(Audit.Audit, { record }),
      open: append("").pipe(
        Effect.mapError((message) => new StartupError({ message, remedy: "Check audit.path in the config" })),
        Effect.zipRight(opened.open),
      ),
    }
  })
