import { parseArgs } from "node:util"
import { didYouMean } from "@infra/core/internal/spelling"
import { Either } from "effect"

/** A flag of a command. They take kubectl's syntax: `-n x`, `-nx`, `-n=x`, `--namespace x`, `--namespace=x`, `-Aw`. */
export interface Flag<A> {
  readonly short?: string | undefined
  /** What stands for its value in the help. A switch has none, and never takes the next argument. */
  readonly value?: string | undefined
  readonly help: string
  /** From the text of each time that it was given. A left is what was expected instead. */
  readonly read: (given: ReadonlyArray<string>) => Either.Either<A, string>
}

interface Looks {
  readonly short?: string
  readonly help: string
}

export type Flags = Readonly<Record<string, Flag<unknown>>>

export type Values<F extends Flags> = { readonly [N in keyof F]: F[N] extends Flag<infer A> ? A : never }

/** A value that `parse` accepts. Of several, the last counts. */
export const parsed = <A>(
  looks: Looks & { readonly value: string },
  expected: string,
  parse: (text: string) => A | undefined,
): Flag<A | undefined> => ({
  ...looks,
  read: (given) => {
    const last = given.at(-1)
    return last === undefined ? Either.right(undefined) : Either.fromNullable(parse(last), () => expected)
  },
})

export const text = (looks: Looks & { readonly value: string }): Flag<string | undefined> =>
  parsed(looks, "a value", (given) => given || undefined)

export const choice = <const A extends string>(choices: ReadonlyArray<A>, looks: Looks): Flag<A | undefined> =>
  parsed({ ...looks, value: choices.join("|") }, choices.join(" or "), (given) => choices.find((one) => one === given))

/** Every value that was given, in order. */
export const repeated = (looks: Looks & { readonly value: string }): Flag<ReadonlyArray<string>> => ({
  ...looks,
  read: (given) => (given.includes("") ? Either.left("a value") : Either.right(given)),
})

export const toggle = (looks: Looks): Flag<boolean> => ({
  ...looks,
  read: (given) => {
    const last = given.at(-1)?.toLowerCase() ?? "false"
    return last === "true" || last === "false" ? Either.right(last === "true") : Either.left("true or false")
  },
})

export const files: Flag<ReadonlyArray<string>> = repeated({
  short: "f",
  value: "PATH",
  help: "a file of manifests, a folder of them, or - for standard input; may be repeated",
})

export const recursive: Flag<boolean> = toggle({ short: "R", help: "also read the folders in a folder" })

export const namespace = (help: string): Flag<string | undefined> =>
  parsed({ short: "n", value: "NAME", help }, "the name of a namespace", (given) =>
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(given) ? given : undefined,
  )

export const config: Flag<string | undefined> = text({ value: "FILE", help: "the host's settings (required)" })

export const kubeconfig: Flag<string | undefined> = text({
  value: "FILE",
  help: "the control plane (default: KUBECONFIG, the pod's service account, ~/.kube/config)",
})

export const context: Flag<string | undefined> = text({
  value: "NAME",
  help: "the kubeconfig's context (default: its current one)",
})

interface Arguments {
  readonly given: ReadonlyMap<string, ReadonlyArray<string>>
  readonly operands: ReadonlyArray<string>
  readonly problems: ReadonlyArray<string>
}

/** Goes on past a mistake, so that `--help` and `-o json` count wherever they stand. */
export const split = (flags: Flags, args: ReadonlyArray<string>): Arguments => {
  const options = Object.fromEntries(
    Object.entries(flags).map(([name, { short, value }]) => [
      name,
      { type: value ? ("string" as const) : ("boolean" as const), ...(short ? { short } : {}) },
    ]),
  )
  const longOf = (letter: string) => Object.keys(flags).find((name) => flags[name]?.short === letter) ?? letter
  // Node knows neither kubectl's `-n=x`, nor the host's `-config x`.
  const spelt = args.map((arg) =>
    arg
      .replace(/^-(\w)=/, (_, letter: string) => `--${longOf(letter)}=`)
      .replace(/^-([\w-]{2,})(?==|$)/, (whole, name: string) => (Object.hasOwn(flags, name) ? `-${whole}` : whole)),
  )
  const { tokens, positionals } = parseArgs({ args: spelt, options, strict: false, tokens: true })
  const given = new Map<string, ReadonlyArray<string>>()
  const problems: Array<string> = []
  for (const token of tokens) {
    if (token.kind !== "option") continue
    const { name, rawName, value, inlineValue } = token
    const known = Object.keys(flags).map((flag) => `--${flag}`)
    if (!Object.hasOwn(flags, name)) problems.push(`unknown flag ${rawName}${didYouMean(rawName, known)}`)
    else if (flags[name]?.value && (value === undefined || (!inlineValue && /^-./.test(value)))) {
      // What was taken for its value is the next flag.
      const rest = split(
        flags,
        spelt.filter((_, i) => i !== token.index),
      )
      return { ...rest, problems: [...problems, `${rawName} needs a value`] }
    } else given.set(name, [...(given.get(name) ?? []), value ?? "true"])
  }
  return { given, operands: positionals, problems }
}

export const read = <F extends Flags>(flags: F, { given }: Arguments): Either.Either<Values<F>, string> => {
  const values = Object.entries(flags).map(([name, flag]) => {
    const texts = given.get(name) ?? []
    return Either.mapBoth(flag.read(texts), {
      onLeft: (expected) => `--${name} needs ${expected}, not ${JSON.stringify(texts.at(-1))}`,
      onRight: (value) => [name, value] as const,
    })
  })
  return Either.map(Either.all(values), (entries) => Object.fromEntries(entries) as Values<F>)
}

export const help = (flags: Flags): ReadonlyArray<string> =>
  Object.entries(flags).flatMap(([name, { short, value, help }]) => [
    `  ${short ? `-${short}, ` : ""}--${name} ${value ?? ""}`.trimEnd(),
    `      ${help}`,
  ])
