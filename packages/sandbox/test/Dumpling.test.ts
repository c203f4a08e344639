import { Either } from "effect"
import { expect, it } from "vitest"
import * as Files from "../src/dumpling/Files.js"
import * as Options from "../src/dumpling/Options.js"
import * as Config from "../src/lightning/Config.js"
import * as Csv from "../src/lightning/Csv.js"
import * as Dumps from "../src/lightning/Dumps.js"
import * as Routes from "../src/lightning/Routes.js"
import { bytesOf, literalOf } from "../src/lightning/Row.js"

const { mydumper } = Either.getOrThrow(
  Config.check({ "tikv-importer": { backend: "tidb" }, mydumper: { "data-source-dir": "s3://b" }, tidb: { port: 1 } }),
)

it.each([
  [["--nope"], 2, "unknown flag: --nope"],
  [["-x"], 2, "unknown shorthand flag"],
  [["--port=many"], 2, "invalid argument"],
  [["--no-data"], 2, "lacks --no-data"],
  [["-host", "db"], 1, "unparsed arguments"],
  [["--compress", "rar"], 1, "unknown compress type"],
  [["--filter=shop"], 1, "failed to parse filter"],
])("given %j, exits with %i", (args, code, words) => {
  const { code: found, message } = Either.getOrThrow(Either.flip(Options.parse(args)))
  expect([found, message]).toEqual([code, expect.stringContaining(words)])
})

it("takes the system schemas once any filter lets them in", () => {
  const taken = (...args: ReadonlyArray<string>) =>
    ["mysql", "a", "b"].filter(Either.getOrThrow(Options.parse(args)).filter.hasSchema)
  expect([taken(), taken("-f", "*.*", "--filter=!b.*"), taken("-fa.*,b.*")]).toEqual([
    ["a", "b"],
    ["mysql", "a"],
    ["a", "b"],
  ])
})

it("writes names and rows that Lightning reads back", () => {
  const path = `${Files.stemOf("a.b", "t-schema")}.000000000.csv.gz`
  expect(Routes.plan([{ path, size: 1 }], mydumper).tables).toMatchObject([{ schema: "a.b", table: "t-schema" }])

  const [text, blob] = [bytesOf("é'\",\r\n\0\\N"), "\xff'"]
  const columns = (["number", "text", "binary"] as const).map((form) => ({ name: form, form }))
  const table = {
    name: "t",
    columns,
    hasGenerated: true,
    rows: [
      ["1", text, blob],
      [null, "\\N", null],
    ],
  }
  const rowsWith = (number: string, binary: string) =>
    [
      [number, literalOf(text), binary],
      ["NULL", literalOf("\\N"), "NULL"],
    ].map((values) => ({ columns: ["number", "text", "binary"], values }))
  expect(Dumps.rowsOf(Files.sql(table).toString("latin1"))).toEqual(rowsWith("1", "x'ff27'"))
  expect(Csv.parse(Files.csv(table).toString("latin1"), mydumper.csv)).toEqual(
    rowsWith(literalOf("1"), literalOf(blob)),
  )
})
