import type { Import } from "../../api/Import.js"

// Which file goes into which table, as Lightning's [[mydumper.files]]. The first rule that matches a path decides.

type Source = Import["spec"]["source"]
type Rule = Readonly<Record<string, string>>

interface Routing {
  readonly rules: ReadonlyArray<Rule>
  /** Whether Lightning's own rules follow. Only those undo Dumpling's percent-escapes in a table's name. */
  readonly byDefault: boolean
}

const compression = "(gz|gzip|zst|zstd|snappy)"
const folders = "(?:[^/]*/)*"

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")

/** A rule's names are templates, in which `$1` would be a part of the path. */
const verbatim = (name: string): string => name.replaceAll("$", () => "$$")

/** Matches just before a place that none of these words lead up to. Go's expressions cannot look behind. */
const notAfter = (words: ReadonlyArray<string>): string => {
  const ends = [...new Set(words.map((word) => word.slice(-1)))]
  const longer = ends.flatMap((end) => {
    const stems = words.filter((word) => word.endsWith(end)).map((word) => word.slice(0, -1))
    return stems.includes("") ? [] : [notAfter(stems) + end]
  })
  return `(?:${["^", `[^${ends.join("").replace("-", "\\-")}]`, ...longer].join("|")})`
}

// Only a compression may follow the format, or `shop.sql.csv` would pass for SQL and its table be left out.
const dataFiles = {
  csv: String.raw`(?i)\.csv(?:\.${compression})?$`,
  sql: String.raw`(?i)${notAfter(["-schema", "-schema-create", "-schema-view"])}\.sql(?:\.${compression})?$`,
  parquet: String.raw`(?i)\.parquet(?:\.${compression})?$`,
}

const types = { CSV: "csv", SQL: "sql", Parquet: "parquet", AuroraSnapshot: "parquet" } as const

const ignoring = (except?: string): ReadonlyArray<Rule> =>
  Object.entries(dataFiles).flatMap(([type, pattern]) => (type === except ? [] : [{ pattern, type: "ignore" }]))

/** An export has `<database>.<table>/`, then perhaps numbered folders, and files whose names say nothing. */
const aurora: Rule = {
  pattern: String.raw`(?i)^${folders}([^/.]+)\.([^/]+)/${folders}[^/]+\.parquet$`,
  schema: "$1",
  table: "$2",
  type: "parquet",
}

const schemaFiles: ReadonlyArray<Rule> = [
  {
    pattern: String.raw`(?i)^${folders}([^/.]+)-schema-create\.sql(?:\.${compression})?$`,
    schema: "$1",
    type: "schema-schema",
    compression: "$2",
  },
  ...Object.entries({ "-schema": "table-schema", "-schema-view": "view-schema" }).map(([suffix, type]) => ({
    pattern: String.raw`(?i)^${folders}([^/.]+)\.([^/]+)${suffix}\.sql(?:\.${compression})?$`,
    schema: "$1",
    table: "$2",
    type,
    compression: "$3",
  })),
  { pattern: String.raw`(?i)-schema-(?:trigger|post)\.sql(?:\.\w+)?$`, type: "ignore" },
]

// They are lazy, which leaves a compressed file's ending to the group that follows.
const wildcards: Readonly<Record<string, string>> = {
  "**/": `${folders}?`,
  "**": String.raw`[\s\S]*?`,
  "*": "[^/]*?",
  "?": "[^/]",
}

const ruleOf = (type: string, { files, database, table }: NonNullable<Source["routes"]>[number]): Rule => {
  const target = { schema: verbatim(database), table: verbatim(table), type }
  const expression = (glob: string) => glob.replace(/\*\*\/|\*\*|[\s\S]/g, (part) => wildcards[part] ?? literal(part))
  // Parquet is compressed from within.
  if (type === "parquet") return { pattern: `^${expression(files)}$`, ...target }
  const [, stem, ending] = new RegExp(String.raw`^([\s\S]*)\.${compression}$`).exec(files) ?? []
  const tail = ending ? String.raw`\.(${ending})` : String.raw`(?:\.${compression})?`
  return { pattern: `^${expression(stem ?? files)}${tail}$`, ...target, compression: "$1" }
}

/** Lightning takes a file's format from its name, so data files of the other formats are ruled out. */
export const routingOf = ({ format, routes }: Source): Routing => {
  const type = types[format]
  if (routes?.length)
    return {
      rules: [...schemaFiles, ...ignoring(type), ...routes.map((route) => ruleOf(type, route))],
      byDefault: false,
    }
  return { rules: format === "AuroraSnapshot" ? [aurora, ...ignoring()] : ignoring(type), byDefault: true }
}
