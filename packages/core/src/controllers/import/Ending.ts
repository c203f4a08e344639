import type { Import } from "../../api/Import.js"
import type { Checkpoints, HalfLoaded } from "../../ports/Importer.js"

// What to make of a pod that has ended. Lightning exits 0 when it is stopped, and also when it finds nothing to load.

/** A first pod, and three that resume. */
export const maxAttempts = 4

/** What is left of an attempt. Of a pod that was deleted, nothing is. */
export interface Remains {
  readonly exitCode?: number | undefined
  /** Kubernetes' word for why it ended it, such as `OOMKilled`, `Evicted` or `Deleted`. */
  readonly disruption?: string | undefined
  /** The end of what it wrote. */
  readonly output?: string | undefined
}

export type Ending =
  | { readonly _tag: "Succeeded"; readonly loaded: Extract<Checkpoints, { state: "Finished" }> }
  | { readonly _tag: "Failed"; readonly reason: string; readonly message: string }
  | { readonly _tag: "Interrupted"; readonly cause: string }

const successLine = "tidb lightning exit successfully"
const errorPrefix = "tidb lightning encountered error: "

const failed = (reason: string, message: string): Ending => ({ _tag: "Failed", reason, message })

const linesOf = (output = ""): ReadonlyArray<string> => output.split(/\r?\n/).filter((line) => line.trim() !== "")

export const saysSuccess = ({ output }: Remains): boolean => linesOf(output).includes(successLine)

const isLogged = (line: string): boolean => /^\[\d{4}\/\d\d\/\d\d /.test(line)

/** The error, which may have several lines. Without one, as after a panic or a bad flag, the last thing said. */
const errorIn = (output: string | undefined): string => {
  const lines = linesOf(output)
  const start = lines.findIndex((line) => line.startsWith(errorPrefix) || /^(panic|fatal error): /.test(line))
  const said = start < 0 ? lines.slice(-1) : lines.slice(start).filter((line) => !isLogged(line))
  return said.join(" ").replace(errorPrefix, "")
}

export const causeOf = ({ exitCode, disruption, output }: Remains): string => {
  if (disruption === "OOMKilled") return "ran out of memory (see spec.resources.memory)"
  if (disruption) return `was stopped (${disruption})`
  if (exitCode === undefined) return "is gone"
  const last = linesOf(output).findLast((line) => !isLogged(line))
  return `exited with ${exitCode} before the end${last ? ` (${last})` : ""}`
}

/** Lightning's own verdict, if it has failed. While it is being stopped, its errors say nothing about the files. */
export const failureIn = ({ exitCode, disruption, output }: Remains): Ending | undefined =>
  (exitCode === 1 || exitCode === 2) && !disruption
    ? failed("ImportFailed", `Lightning failed: ${errorIn(output) || `exit code ${exitCode}, and no output`}`)
    : undefined

/** Lightning prints its line after the record is made, so the record stands in for a log that is gone for good. */
const finished = (remains: Remains, loaded: Extract<Checkpoints, { state: "Finished" }>): Ending => {
  const { exitCode = 0, output } = remains
  if (exitCode !== 0 || (output !== undefined && !saysSuccess(remains))) {
    const message = `Lightning recorded that it had loaded all, but its pod ${causeOf(remains)} and reported no success. Check the tables before importing again`
    return failed("Unconfirmed", message)
  }
  const nothing =
    "No data file matches the format, routes and filter. Without routes, files are named <database>.<table>[.<number>].<format>"
  return loaded.files > 0 ? { _tag: "Succeeded", loaded } : failed("NoDataFiles", nothing)
}

/** What is known of the Import beside its last pod. */
export interface Past {
  readonly spec: Pick<Import["spec"], "mode" | "onDuplicate">
  readonly attempts: number
  readonly hasLoaded: boolean
}

/** Rows are written before their checkpoint, so the last ones are written again, and only a key can notice. */
const riskIn = ({ table, key }: HalfLoaded, { mode, onDuplicate = "Error" }: Past["spec"]): string | undefined => {
  if (mode === "Physical") return undefined
  if (key === "None") return `${table}, whose files fill no unique key`
  // Whoever says what is to become of duplicates expects the files to have keys.
  return key === "Numbered" && onDuplicate === "Error" ? `${table}, whose key the database may be numbering` : undefined
}

/** How an attempt ended that `failureIn` has nothing against. */
export const endingOf = (remains: Remains, checkpoints: Checkpoints, past: Past): Ending => {
  if (checkpoints.state === "Finished") return finished(remains, checkpoints)
  const cause = `Lightning's pod ${causeOf(remains)}`
  const mayHaveLoaded = checkpoints.state === "Inconsistent" || past.hasLoaded || saysSuccess(remains)
  if (checkpoints.state !== "Partial" && mayHaveLoaded) {
    const message = `${cause}, and its checkpoints are gone or damaged. Starting over could load rows twice`
    return failed("CheckpointsLost", message)
  }
  const halfLoaded = checkpoints.state === "Partial" ? checkpoints.halfLoaded : []
  const risk = halfLoaded.map((table) => riskIn(table, past.spec)).find(Boolean)
  if (risk) {
    const message = `${cause} in the middle of ${risk}, so resuming could repeat rows. Empty the table and import it again`
    return failed("CannotResume", message)
  }
  return past.attempts < maxAttempts
    ? { _tag: "Interrupted", cause }
    : failed("TooManyInterruptions", `${cause}. That was the last of ${maxAttempts} attempts`)
}
