import { randomInt } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { parseArgs } from "node:util"
import { Cause, Effect, Exit, Option } from "effect"
import { warmUp } from "./Levels.js"
import * as Soak from "./Soak.js"
import * as Stage from "./Stage.js"

const usage = "Usage: npm run soak -- [--seed N] [--minutes 20] [--rounds 6] [--keep]"

const refuse = (problem: string): never => {
  console.error(`${problem}\n${usage}`)
  process.exit(2)
}

const parse = () => {
  const text = { type: "string" } as const
  try {
    return parseArgs({ options: { seed: text, minutes: text, rounds: text, keep: { type: "boolean" } } }).values
  } catch (error) {
    return refuse(error instanceof Error ? error.message : String(error))
  }
}

const given = parse()

const whole = (name: "seed" | "minutes" | "rounds", otherwise: number): number => {
  const text = given[name] ?? `${otherwise}`
  return /^\d{1,9}$/.test(text) ? Number(text) : refuse(`--${name} must be a whole number, not "${text}"`)
}

const [seed, minutes] = [whole("seed", randomInt(1_000_000)), whole("minutes", 20)]
const rounds = whole("rounds", minutes >= Soak.fullLength ? 6 : 0)
if (minutes === 0) refuse("--minutes must be at least 1")
if (rounds > 0 && rounds < warmUp + 2) refuse(`--rounds must be 0, or at least ${warmUp + 2} to show a trend`)

const dir = mkdtempSync(path.join(tmpdir(), `infra-soak-${seed}-`))
const logs = path.join(dir, "logs")
console.error(`Seed ${seed}. Follow it in ${path.join(logs, "soak.log")}`)

const stop = new AbortController()
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort())
const program = Effect.provideServiceEffect(Soak.run({ seed, minutes, rounds }), Stage.Stage, Stage.make(dir))
const exit = await Effect.runPromiseExit(Effect.scoped(program), stop)

const explain = (cause: Cause.Cause<{ readonly message: string }>) =>
  stop.signal.aborted
    ? "it was interrupted"
    : (Option.getOrUndefined(Cause.failureOption(cause))?.message ?? Cause.pretty(cause))

const problems = Exit.isSuccess(exit) ? exit.value.problems : [explain(exit.cause)]
if (Exit.isSuccess(exit)) console.log(`\n${exit.value.report}\n`)
for (const problem of problems) console.log(`FAILED: ${problem}`)
console.log(`Seed ${seed} ${problems.length > 0 ? "failed" : "passed"} after ${Math.round(process.uptime())} s.`)
if (problems.length > 0 || given.keep) console.log(`The logs are in ${logs}`)
else rmSync(dir, { recursive: true })
process.exitCode = problems.length > 0 ? 1 : 0
