import { Data, Either } from "effect"
import { commands } from "./cli/Commands.js"
import { summaries } from "./roles/Names.js"
import { type BindAddress, bindAddressForms, parseBindAddress, parseBoolean } from "./Values.js"

class UsageError extends Data.TaggedError("UsageError")<{ readonly message: string }> {}

interface Flag<A> {
  /** What stands for its value in the usage. A boolean has none, and never takes the next argument. */
  readonly value?: string
  readonly help: string
  readonly expected: string
  readonly parse: (text: string) => A | undefined
}

const file = (help: string): Flag<string> => ({
  value: "FILE",
  help,
  expected: "a path",
  parse: (text) => text || undefined,
})

const address = (help: string): Flag<BindAddress> => ({
  value: "ADDRESS",
  help,
  expected: bindAddressForms,
  parse: parseBindAddress,
})

const toggle = (help: string): Flag<boolean> => ({ help, expected: "true or false", parse: parseBoolean })

const choice = <const A extends string>(choices: ReadonlyArray<A>, help: string): Flag<A> => ({
  value: choices.join("|"),
  help,
  expected: `one of ${choices.join(", ")}`,
  parse: (text) => choices.find((choice) => choice === text.toLowerCase()),
})

const level = choice(["debug", "info", "warn", "error"], "the least level that is logged (default info)")

const zapLevel: typeof level = {
  value: "LEVEL",
  help: "as --log-level; a number above 0 means debug",
  expected: `${level.expected}, panic, or a number above 0`,
  parse: (text) => (/^[1-9]\d*$/.test(text) ? "debug" : level.parse(text.replace(/^panic$/i, "error"))),
}

const namespace: Flag<string> = {
  value: "NAME",
  help: "watch only this namespace (default: all)",
  expected: "the name of a namespace",
  // Manifests pass an empty one to mean all.
  parse: (text) => (/^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/.test(text) ? text : undefined),
}

const noEffect = "accepted, and has no effect"

const flags = {
  config: file("the host's settings, in YAML or JSON (required)"),
  kubeconfig: file("the control plane (default: KUBECONFIG, the pod's service account, ~/.kube/config)"),
  namespace,
  "metrics-bind-address": address("serves /metrics (default :8080)"),
  pprof: toggle("adds /debug/pprof/ to the metrics listener"),
  "health-probe-bind-address": address("serves /healthz and /readyz (default :8081)"),
  "leader-elect": toggle("reconcile only while holding a Lease, so that several hosts can run"),
  "enable-gitops-v2": toggle("have Argo CD deliver the add-ons of Shoots"),
  "enable-o11y-agent": toggle("create and remove observability infrastructure with Networks and Clusters"),
  "log-level": level,
  "log-format": choice(["json", "text"], "the form of the log (default: text on a terminal, otherwise json)"),
  "zap-devel": toggle("makes debug and text the defaults"),
  "zap-encoder": choice(["json", "console"], "as --log-format"),
  "zap-log-level": zapLevel,
  "zap-stacktrace-level": { ...zapLevel, help: noEffect },
  "zap-time-encoding": choice(["epoch", "millis", "nano", "nanos", "iso8601", "rfc3339", "rfc3339nano"], noEffect),
}

type Name = keyof typeof flags

export type Flags = { readonly [N in Name]?: ReturnType<(typeof flags)[N]["parse"]> }

export const usage: string = [
  "Usage: infra-provider [flags]",
  "       infra-provider ROLE [flags]",
  "       infra-provider COMMAND [flags]",
  "",
  "Commands, each with --help and -o json:",
  "",
  ...[...commands].map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`),
  "",
  "Roles, which run beside the host with the same flags and config:",
  "",
  ...Object.entries(summaries).map(([name, summary]) => `  ${name.padEnd(16)}${summary}`),
  "",
  "With neither, runs the controllers and webhooks. A flag wins over the config file.",
  "",
  ...Object.entries(flags).flatMap(([name, { value, help }]) => [
    `  --${name} ${value ?? ""}`.trimEnd(),
    `      ${help}`,
  ]),
].join("\n")

const isName = (name: string): name is Name => Object.hasOwn(flags, name)

/** Reads flags as Go does, since manifests written for Go controllers pass them: `-x v`, `--x v`, `--x=v`, `--bool=false`. */
export const parse = (args: ReadonlyArray<string>): Either.Either<Flags | "help", UsageError> => {
  const fail = (message: string) => Either.left(new UsageError({ message }))
  const rest = [...args]
  const given: Record<string, unknown> = {}
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === "--" && rest.length === 0) break
    if (arg === "--" || arg === "-" || !arg.startsWith("-"))
      return fail(`unexpected argument: ${arg === "--" ? rest[0] : arg}`)
    const [, name, inline] = /^--?([^-=][^=]*)(?:=(.*))?$/s.exec(arg) ?? []
    if (name === undefined) return fail(`bad flag syntax: ${arg}`)
    if (name === "h" || name === "help") return Either.right("help")
    if (!isName(name)) return fail(`flag provided but not defined: -${name}`)
    const { value, expected, parse } = flags[name]
    const text = inline ?? (value ? rest.shift() : "true")
    if (text === undefined) return fail(`flag needs an argument: -${name}`)
    given[name] = parse(text)
    if (given[name] === undefined) {
      const what = value ? `value "${text}" for flag` : `boolean value "${text}" for`
      return fail(`invalid ${what} -${name}: expected ${expected}`)
    }
  }
  return Either.right(given)
}
