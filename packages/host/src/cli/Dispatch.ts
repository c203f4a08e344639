import { didYouMean, isSlipFor } from "@infra/core/internal"
import { Either } from "effect"
import * as Flags from "../Flags.js"
import * as Roles from "../roles/Names.js"
import { commands, type Entry } from "./Commands.js"

type Intent =
  | { readonly _tag: "Command"; readonly load: Entry["load"]; readonly args: ReadonlyArray<string> }
  | { readonly _tag: "Host"; readonly flags: Flags.Flags; readonly role?: Roles.Name }
  | { readonly _tag: "Help" }
  | { readonly _tag: "Misuse"; readonly message: string; readonly code: number }

const nameOf = (arg: string): string => arg.replace(/^--?version$/, "version")

/** The flags that commands share and that take a value, which may well be a folder or a namespace called `plan`. */
const takesValue = /^--?(f|filename|n|namespace|o|output|config|kubeconfig|context)$/

/** What the arguments ask for. As with kubectl, a command's flags may come before its name. */
export const intentOf = (given: ReadonlyArray<string>): Intent => {
  const args = given[0] === "help" ? [...given.slice(1), "--help"] : given
  const role = args.slice(0, 1).find(Roles.isName)
  const flags = Flags.parse(args.slice(role ? 1 : 0))
  if (Either.isRight(flags))
    return flags.right === "help" ? { _tag: "Help" } : { _tag: "Host", flags: flags.right, ...(role && { role }) }
  if (role) return { _tag: "Misuse", message: flags.left.message, code: 2 }
  const late = args.find(Roles.isName)
  if (late && flags.left.message.endsWith(`: ${late}`) && !args.some((arg) => commands.has(arg)))
    return { _tag: "Misuse", message: `the role ${late} must come before its flags`, code: 2 }
  const names = [...commands.keys(), ...Object.keys(Roles.summaries)]
  const words = args.map((arg, i) => (takesValue.test(args[i - 1] ?? "") ? "" : nameOf(arg)))
  const isWord = (word: string) => /^[^-]/.test(word)
  const at = words.findIndex((word, i) => commands.has(word) || (i === 0 && isWord(word)))
  const entry = commands.get(words[at] ?? "")
  if (entry) return { _tag: "Command", load: entry.load, args: args.filter((_, i) => i !== at) }
  // A script must not take a misspelt `plan` for one that found changes.
  const unknown = words[at] ?? words.find((word) => isWord(word) && names.some((name) => isSlipFor(word, name)))
  return unknown
    ? { _tag: "Misuse", message: `unknown command ${unknown}${didYouMean(unknown, names)}`, code: 1 }
    : { _tag: "Misuse", message: flags.left.message, code: 2 }
}
