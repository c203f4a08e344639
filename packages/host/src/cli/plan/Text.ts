import { keyOf } from "@infra/core"
import { Plan } from "@infra/core/internal"
import { Array as Arrays } from "effect"
import { kinds } from "../../Kinds.js"
import { oneLine, table } from "../Output.js"

const signs = { create: "+", change: "~", restart: "!", delete: "-", none: " " } as const

const headlines = {
  create: "is created",
  change: "is changed",
  delete: "is deleted",
  none: "stays as it is",
} as const

/** More of one kind than this are given in one line, with no more than `mostNames` of their names. JSON has each. */
const mostLines = 3
const mostNames = 8

type Change = Plan.Change

/** Steps are told one by one. The rest is of a kind if only its name differs. */
const kindOf = ({ action, place, type, addOn, details }: Change, index: number): string => {
  if (addOn && action === "create") return `add-on ${addOn}`
  return type === "TidbCluster" || type === "nodes" ? `step ${index}` : [action, place, type, ...details].join(" ")
}

const labelOf = ({ name, purpose }: Change): string => name ?? (purpose ? `(${purpose})` : "")

const rowsOf = (alike: Arrays.NonEmptyReadonlyArray<Change>): ReadonlyArray<ReadonlyArray<string>> => {
  const row = ({ action, place, details: [first = "", ...more] }: Change, what: string) => [
    [`  ${signs[action]} ${place}`, oneLine(`${what.trim()}${first && `: ${first}`}`)],
    ...more.map((detail) => ["", `  ${oneLine(detail)}`]),
  ]
  const [first] = alike
  if (first.addOn && first.action === "create" && alike.length > 1)
    return row(first, `add-on ${first.addOn} (${alike.length} objects)`)
  if (alike.length > mostLines) {
    const more = alike.length > mostNames ? ` and ${alike.length - mostNames} more` : ""
    return row(first, `${first.type} ${alike.slice(0, mostNames).map(labelOf).join(", ")}${more}`)
  }
  return alike.flatMap((change) => row(change, `${change.type} ${labelOf(change)}`))
}

const sectionOf = (entry: Plan.Entry): ReadonlyArray<string> => {
  const { kind, action, fields, changes, unknown, warnings, errors } = entry
  const tagged = (tag: string, texts: ReadonlyArray<string>) => texts.map((text) => [`  ${tag}`, oneLine(text)])
  const rows = [
    ...Object.values(Arrays.groupBy(changes, (change) => kindOf(change, changes.indexOf(change)))).flatMap(rowsOf),
    ...tagged("? not known", unknown),
    ...tagged("  warning", warnings),
    ...tagged("  error", errors),
  ]
  if (action === "none" && rows.length === 0) return []
  const headline = `${kind} ${keyOf(entry)} ${headlines[action]}`
  return [headline, ...fields.map((field) => `    ${oneLine(field)}`), ...table(rows), ""]
}

const conclusionOf = ({ create, change, restart, delete: gone, open, errors }: Plan.Summary): string => {
  const counts = `${create} to create, ${change} to change, ${restart} to restart, ${gone} to delete`
  if (errors > 0) return `Applying would not succeed. Up to there: ${counts}.`
  return `Plan: ${counts}${open ? ", and more may follow" : ""}.`
}

/** The kinds in a plan whose controllers belong to another process, and so have not run. */
export const unrehearsedIn = (entries: ReadonlyArray<Plan.Entry>): ReadonlyArray<string> =>
  kinds.map(({ kind }) => kind).filter((kind) => !Plan.isRehearsed(kind) && entries.some((one) => one.kind === kind))

const caveatOf = (unrehearsed: ReadonlyArray<string>): ReadonlyArray<string> =>
  unrehearsed.length > 0 ? [`Not planned: what the controllers of ${unrehearsed.join(", ")} would do.`] : []

export const linesOf = (entries: ReadonlyArray<Plan.Entry>, summary: Plan.Summary): ReadonlyArray<string> => [
  ...entries.flatMap(sectionOf),
  ...caveatOf(unrehearsedIn(entries)),
  summary.result === "unchanged" ? "No changes." : conclusionOf(summary),
]
