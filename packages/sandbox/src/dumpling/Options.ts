/** Dumpling's flags, read as pflag reads them: a long name takes two dashes, and a letter one. */

import { Data, Either, Option } from "effect"
import { type Filter, filterOf } from "../lightning/Patterns.js"

/** What upstream prints, and its exit code. */
export class Exit extends Data.TaggedError("Exit")<{ readonly code: number; readonly message: string }> {}

export interface Options {
  readonly host: string
  readonly port: number
  readonly user: string
  readonly password: string
  readonly credential: Readonly<Record<"ca" | "cert" | "key", string>>
  readonly output: string
  readonly filetype: "sql" | "csv"
  readonly filter: Filter
  readonly where: string
  readonly isCompressed: boolean
  readonly consistency: string
}

const words = (text: string) => text.split(/\s+/)

const letters: Readonly<Record<string, string>> = Object.fromEntries(
  words(`h=host P=port u=user p=password o=output f=filter c=compress t=threads r=rows F=filesize s=statement-size
    B=database T=tables-list L=logfile W=no-views m=no-schemas d=no-data S=sql`).map((pair) => pair.split("=")),
)
const numbers = words("port threads rows statement-size tidb-mem-quota-query")
/** The last few only tune, and change nothing here. */
const taken = [
  ...numbers,
  ...words(`host user password ca cert key output filetype filter where compress consistency
    filesize loglevel logfmt status-addr read-timeout`),
]
/** Upstream has these too. Passing over one would give other files than it asks for. */
const lacking = words(`database tables-list logfile no-views no-schemas no-data no-header sql snapshot params
  escape-backslash case-sensitive dump-empty-database complete-insert transactional-consistency
  allow-cleartext-passwords output-filename-template csv-null-value csv-separator csv-delimiter`)

const defaultFilter = [
  "*.*",
  "!/^(mysql|sys|INFORMATION_SCHEMA|PERFORMANCE_SCHEMA|METRICS_SCHEMA|INSPECTION_SCHEMA)$/.*",
]

const exit = (code: number, message: string) => Either.left(new Exit({ code, message }))

const flagsOf = (args: ReadonlyArray<string>): Either.Either<ReadonlyMap<string, ReadonlyArray<string>>, Exit> => {
  const flags = new Map<string, ReadonlyArray<string>>()
  const rest = [...args]
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, long, assigned, letter, attached] = /^--([^=]+)(?:=(.*))?$|^-([^-])(?:=?(.+))?$/s.exec(word) ?? []
    if (!long && !letter) return exit(1, `meet some unparsed arguments, please check again: [${word}]`)
    const name = long ?? letters[letter ?? ""]
    if (!name) return exit(2, `unknown shorthand flag: '${letter}' in ${word}`)
    if (lacking.includes(name) || /^(s3|gcs)\./.test(name)) return exit(2, `the sandbox's Dumpling lacks --${name}`)
    if (!taken.includes(name)) return exit(2, `unknown flag: --${name}`)
    const value = assigned ?? attached ?? rest.shift()
    if (value === undefined) return exit(2, `flag needs an argument: ${word}`)
    if (numbers.includes(name) && !/^\d+$/.test(value))
      return exit(2, `invalid argument "${value}" for "--${name}" flag`)
    flags.set(name, [...(flags.get(name) ?? []), value])
  }
  return Either.right(flags)
}

export const parse = (args: ReadonlyArray<string>): Either.Either<Options, Exit> =>
  Either.flatMap(flagsOf(args), (flags) => {
    const last = (name: string, otherwise = "") => flags.get(name)?.at(-1) ?? otherwise
    const invalid = (why: string) => exit(1, `parse arguments failed: ${why}`)
    if (Number(last("threads", "4")) === 0) return invalid("--threads is set to 0. It should be greater than 0")
    // A comma separates rules. Any rule replaces the default ones, so `*.*` takes the system schemas too.
    const rules = flags.get("filter")?.flatMap((value) => value.split(",")) ?? defaultFilter
    const filter = Option.getOrUndefined(Option.liftThrowable(filterOf)(rules, false))
    if (!filter) return invalid("failed to parse filter")
    const isCompressed = ["gzip", "gz"].includes(last("compress"))
    if (!isCompressed && !["", "no-compression"].includes(last("compress"))) {
      return invalid(`unknown compress type ${last("compress")}`)
    }
    const filetype = last("filetype").toLowerCase() || "sql"
    if (filetype !== "sql" && filetype !== "csv") {
      return exit(1, `create dumper failed: unknown config.FileType '${filetype}'`)
    }
    return Either.right({
      host: last("host", "127.0.0.1"),
      port: Number(last("port", "4000")),
      user: last("user", "root"),
      password: last("password"),
      credential: { ca: last("ca"), cert: last("cert"), key: last("key") },
      output: last("output", "./export"),
      filetype,
      filter,
      where: last("where"),
      isCompressed,
      consistency: last("consistency", "auto"),
    })
  })
