import { Data, Either } from "effect"
import { type BindAddress, bindAddressForms, parseBindAddress } from "./Values.js"

export class UsageError extends Data.TaggedError("UsageError")<{ readonly message: string }> {}

interface Flag<A> {
  readonly value: string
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

const flags = {
  config: file("the host's settings, in YAML or JSON (required)"),
  kubeconfig: file("the control plane (default: KUBECONFIG, the pod's service account, ~/.kube/config)"),
  "metrics-bind-address": address("serves /metrics (default :8080)"),
  "health-probe-bind-address": address("serves /healthz and /readyz (default :8081)"),
}

type Name = keyof typeof flags

export type Flags = { readonly [N in Name]?: ReturnType<(typeof flags)[N]["parse"]> }

export const usage: string = [
  "Usage: infra-provider [flags]",
  "",
  "Runs the controllers and webhooks. A flag wins over the config file.",
  "",
  ...Object.entries(flags).flatMap(([name, { value, help }]) => [`  --${name} ${value}`, `      ${help}`]),
].join("\n")

const isName = (name: string): name is Name => Object.hasOwn(flags, name)

/** Reads flags as Go does, since manifests written for Go controllers pass them: `-x v`, `--x v`, `-x=v`, `--x=v`. */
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
    const text = inline ?? rest.shift()
    if (text === undefined) return fail(`flag needs an argument: -${name}`)
    given[name] = flags[name].parse(text)
    if (given[name] === undefined)
      return fail(`invalid value "${text}" for flag -${name}: expected ${flags[name].expected}`)
  }
  return Either.right(given)
}
