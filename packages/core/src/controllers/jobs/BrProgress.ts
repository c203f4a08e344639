import { Clock, Effect, type Redacted } from "effect"
import { Waiting } from "../../runtime/Outcome.js"
import { scrub } from "../storage/Scrub.js"
import { BatchJob, type BrBackup, type BrObject, type Condition, holding, jobNameOf } from "./Br.js"
import type { Target } from "./Target.js"
import { type Attempt, Failure } from "./Work.js"

/** The operator tries for ever to start what cannot start, and meanwhile all else on the Cluster waits. */
const startMillis = 30 * 60_000

/** A pod that is killed cannot say so, and nothing that we watch changes. */
const checkMillis = 60_000

const wordsOf = (condition: Condition | undefined): string =>
  [condition?.reason, condition?.message].filter(Boolean).join(": ")

type Standing =
  { readonly _tag: "Complete" } | { readonly _tag: "Failed" | "Running" | "Starting"; readonly words: string }

/** Conditions accumulate, and a failure outranks all that came before or after it. */
const standingOf = (worker: BrObject): Standing => {
  const failed = holding(worker, "Failed", "Invalid")
  if (failed) return { _tag: "Failed", words: wordsOf(failed) }
  if (holding(worker, "Complete")) return { _tag: "Complete" }
  if (holding(worker, "Running")) return { _tag: "Running", words: "" }
  const silence = holding(worker, "Scheduled") ? "its pod has not started" : "TiDB Operator has not taken it up"
  return { _tag: "Starting", words: wordsOf(holding(worker, "RetryFailed")) || silence }
}

/** How its Job ended, if that failed and the operator, which runs a Backup again but no Restore, has not noticed. */
const deathOf = ({ target }: { readonly target: Target }, kind: typeof BrBackup, worker: BrObject) =>
  Effect.gen(function* () {
    const { plane, namespace } = target
    const job = yield* plane.live.get(BatchJob, { namespace, name: jobNameOf(kind, worker.metadata.name) })
    const failed = job?.status?.conditions?.find(({ type, status }) => type === "Failed" && status === "True")
    if (job && !failed) return undefined
    const isRetried = kind.kind === "Backup" && (job || holding(worker, "RetryFailed", "Restart"))
    if (isRetried) return undefined
    // Its last word may have come just before its end.
    const latest = yield* plane.live.get(kind, worker.metadata)
    return latest && standingOf(latest)._tag === "Running" ? wordsOf(failed) || "its Job was deleted" : undefined
  })

/** Succeeds when BR has said that it is complete. `secrets` are taken out of its words. */
export const awaitComplete = (
  scene: { readonly target: Target },
  { kind, worker, secrets }: { kind: typeof BrBackup; worker: BrObject; secrets: ReadonlyArray<Redacted.Redacted> },
): Attempt =>
  Effect.gen(function* () {
    const standing = standingOf(worker)
    if (standing._tag === "Complete") return
    const words = scrub(standing.words, secrets)
    if (standing._tag === "Failed") return yield* new Failure({ reason: "BrFailed", message: `BR failed: ${words}` })
    const age = (yield* Clock.currentTimeMillis) - Date.parse(worker.metadata.creationTimestamp)
    if (standing._tag === "Starting") {
      if (age < startMillis)
        return yield* new Waiting({
          reason: "Starting",
          message: `Waiting for BR: ${words}`,
          recheck: startMillis - age,
        })
      return yield* new Failure({ reason: "NotStarted", message: `BR did not start in 30 minutes: ${words}` })
    }
    const death = age < checkMillis ? undefined : yield* deathOf(scene, kind, worker)
    if (death)
      return yield* new Failure({ reason: "BrFailed", message: `BR ended without a word: ${scrub(death, secrets)}` })
    return yield* new Waiting({ reason: "Running", message: "BR is running", recheck: checkMillis })
  })
