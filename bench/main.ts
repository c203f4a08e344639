import { availableParallelism, cpus, totalmem } from "node:os"
import { inspect, parseArgs } from "node:util"
import { Cause, Effect, Exit } from "effect"
import { machine } from "./harness/Server.js"
import { type Findings, type Suite, say } from "./harness/Suite.js"

const suites: Readonly<Record<string, () => Promise<{ readonly suite: Suite }>>> = {
  converge: () => import("./controller/Converge.js"),
  memory: () => import("./controller/Memory.js"),
  admission: () => import("./admission/Admission.js"),
  fleet: () => import("./fleet/Suite.js"),
  wake: () => import("./gateway/Wake.js"),
  gateway: () => import("./gateway/Suite.js"),
}

/** The least that each ratio must be. */
const floors: Readonly<Record<string, number>> = {
  converge: 1,
  requests: 1,
  react: 1,
  memory: 1,
  admission: 1,
  convergeNode: 4,
  gateway: 0.7,
}

const usage = `Usage: npm run bench -- [--json] [--only ${Object.keys(suites).join(",")}] [--runs 5] [--quick]`

const refuse = (problem: string): never => {
  console.error(`${problem}\n${usage}`)
  process.exit(2)
}

const parse = () => {
  const options = {
    json: { type: "boolean", default: false },
    quick: { type: "boolean", default: false },
    only: { type: "string", default: Object.keys(suites).join(",") },
    runs: { type: "string", default: "5" },
  } as const
  try {
    return parseArgs({ options }).values
  } catch (error) {
    return refuse(error instanceof Error ? error.message : String(error))
  }
}

const { json, quick, only, runs } = parse()
if (!/^[1-9]\d*$/.test(runs)) refuse(`--runs must be a whole number above 0, not "${runs}"`)
if (process.platform !== "linux") refuse("The benchmarks read /proc, so they need Linux")
const chosen = only.split(",").map((name) => ({ name, load: suites[name] ?? refuse(`No suite is named "${name}"`) }))
const plan = { runs: Number(runs), quick }

const reportOf = (findings: ReadonlyArray<Findings & { readonly name: string }>) => {
  const ratios = findings.flatMap(({ ratios = {} }) => Object.entries(ratios))
  const low = ratios.filter(([key, ratio]) => !(ratio >= (floors[key] ?? 0)))
  return {
    ratios: Object.fromEntries(ratios),
    misses: [
      ...low.map(([key, ratio]) => `${key} is ${ratio}, below ${floors[key]}`),
      ...findings.flatMap(({ misses = [] }) => misses),
    ],
    ...plan,
    machine: {
      cpu: cpus()[0]?.model,
      cores: availableParallelism(),
      memoryGiB: Math.round(totalmem() / 2 ** 30),
      node: process.version,
    },
    ...Object.fromEntries(findings.map(({ name, figures }) => [name, figures])),
  }
}

const program = Effect.forEach(chosen, ({ name, load }) =>
  Effect.gen(function* () {
    yield* say(`Running ${name}`)
    const { suite } = yield* Effect.promise(load)
    return { name, ...(yield* suite(plan)) }
  }),
)

const stop = new AbortController()
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort())
const exit = await Effect.runPromiseExit(Effect.provide(program, machine), stop)
if (Exit.isSuccess(exit)) {
  const report = reportOf(exit.value)
  console.log(json ? JSON.stringify(report) : inspect(report, { depth: null, breakLength: 120 }))
} else {
  if (!Exit.isInterrupted(exit)) console.error(Cause.pretty(exit.cause))
  process.exitCode = 1
}
