import * as fs from "node:fs"
import * as path from "node:path"
import { Effect, Option, Schema } from "effect"
import { attempt, type SandboxError } from "../SandboxError.js"
import type { Layout } from "./Directory.js"
import * as Poll from "./Poll.js"

/** A process that a sandbox started, as the leader of a group. Pids are reused, so its birth is kept too. */
const Entry = Schema.Struct({ name: Schema.String, pid: Schema.Int.pipe(Schema.greaterThan(1)), birth: Schema.String })
export type Entry = typeof Entry.Type

const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Entry))
const read = Option.liftThrowable((file: string) => fs.readFileSync(file, "utf8"))
const fileOf = (layout: Layout, pid: number): string => path.join(layout.ledger, `${pid}.json`)

/** The boot and the clock tick at which a process started; undefined once it has ended. */
const birthOf = (pid: number): string | undefined => {
  const stat = Option.getOrUndefined(read(`/proc/${pid}/stat`))
  // The command's name comes first, in parentheses, and may itself hold spaces and parentheses.
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ")
  if (!fields || fields[0] === "Z") return undefined
  return `${Option.getOrElse(read("/proc/sys/kernel/random/boot_id"), () => "").trim()}/${fields[19]}`
}

export const isAlive = (entry: Entry): boolean => birthOf(entry.pid) === entry.birth

/** Synchronous, so that nothing can come between a spawn and its record. */
export const record = (layout: Layout, name: string, pid: number): Entry => {
  const entry = { name, pid, birth: birthOf(pid) ?? "ended" }
  fs.writeFileSync(fileOf(layout, pid), JSON.stringify(entry))
  return entry
}

export const forget = (layout: Layout, entry: Entry): void => fs.rmSync(fileOf(layout, entry.pid), { force: true })

export const entries = (layout: Layout): Effect.Effect<ReadonlyArray<Entry>, SandboxError> =>
  attempt(`read ${layout.ledger}`, () =>
    (fs.existsSync(layout.ledger) ? fs.readdirSync(layout.ledger) : []).flatMap((file) =>
      Option.toArray(Option.flatMap(read(path.join(layout.ledger, file)), decodeEntry)),
    ),
  )

/** Signals the process's group, unless its pid has passed to another. */
export const signal = (entry: Entry, name: NodeJS.Signals): Effect.Effect<void> =>
  // The only failure is that it ended just now.
  Effect.ignore(Effect.try(() => isAlive(entry) && process.kill(-entry.pid, name)))

/** Signals a process and waits for its end. */
export const end = (entry: Entry, name: NodeJS.Signals): Effect.Effect<void, SandboxError> =>
  Effect.zipRight(
    signal(entry, name),
    Poll.until(
      Effect.sync(() => !isAlive(entry)),
      { what: `${entry.name} (pid ${entry.pid}) did not end`, limit: "15 seconds" },
    ),
  )

/** Kills what a dead supervisor left. Call it only while holding the directory's lock. */
export const reap = (layout: Layout): Effect.Effect<void, SandboxError> =>
  Effect.flatMap(entries(layout), (all) =>
    Effect.forEach(all, (entry) => Effect.map(end(entry, "SIGKILL"), () => forget(layout, entry)), {
      concurrency: "unbounded",
      discard: true,
    }),
  )
