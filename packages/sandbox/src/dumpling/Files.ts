/** The names and the contents of the files that Dumpling writes. */

import { Array as Arrays } from "effect"
import { escapeId } from "mysql2/promise"
import { type Bytes, bytesOf } from "../lightning/Row.js"

interface Column {
  readonly name: string
  readonly form: "number" | "binary" | "text"
}

export interface Table {
  readonly name: string
  /** Without the generated ones. */
  readonly columns: ReadonlyArray<Column>
  readonly hasGenerated: boolean
  readonly rows: ReadonlyArray<ReadonlyArray<Bytes | null>>
}

export const formOf = (type: string): Column["form"] => {
  if (/^((tiny|small|medium|big)?int|decimal|float|double)$/.test(type)) return "number"
  return /binary|blob|^bit$|geom|point|linestring|polygon|vector/.test(type) ? "binary" : "text"
}

/** Escapes whatever would make a file's name ambiguous. */
export const stemOf = (...names: ReadonlyArray<string>): string =>
  names
    .map((name) =>
      name.replace(
        /[^ -\uffff]|[%"*./:<>?\\|]|-(?=schema)/gi,
        (sign) => `%${Buffer.from(sign).toString("hex").toUpperCase()}`,
      ),
    )
    .join(".")

const preamble = "/*!40014 SET FOREIGN_KEY_CHECKS=0*/;\n/*!40101 SET NAMES binary*/;\n"

export const schema = (definition: string): Buffer => Buffer.from(`${preamble}${definition};\n`)

const escapes: Readonly<Record<string, string>> = { "\0": "0", "\n": "n", "\r": "r" }
const quote = (value: Bytes, mark: string) =>
  mark + value.replace(new RegExp(`[\\0\\n\\r\\\\${mark}]`, "g"), (sign) => `\\${escapes[sign] ?? sign}`) + mark

const literalOf = (value: Bytes | null, column: Column | undefined) => {
  if (value === null) return "NULL"
  if (column?.form === "binary") return `x'${Buffer.from(value, "latin1").toString("hex")}'`
  return column?.form === "number" ? value : quote(value, "'")
}

export const sql = ({ name, columns, hasGenerated, rows }: Table): Buffer => {
  const list = hasGenerated ? ` (${columns.map(({ name }) => escapeId(name, true)).join(",")})` : ""
  const insert = bytesOf(`INSERT INTO ${escapeId(name, true)}${list} VALUES\n`)
  const tuples = rows.map((row) => `(${row.map((value, i) => literalOf(value, columns[i])).join(",")})`)
  const statements = Arrays.chunksOf(tuples, 1000).map((some) => `${insert}${some.join(",\n")};\n`)
  return Buffer.from(preamble + statements.join(""), "latin1")
}

export const csv = ({ columns, rows }: Table): Buffer => {
  const field = (value: Bytes | null, i: number) =>
    value === null ? "\\N" : columns[i]?.form === "number" ? value : quote(value, '"')
  const records = [columns.map(({ name }) => quote(bytesOf(name), '"')), ...rows.map((row) => row.map(field))]
  return Buffer.from(records.map((fields) => `${fields.join(",")}\r\n`).join(""), "latin1")
}

const timeOf = (millis: number) => new Date(millis).toISOString().slice(0, 19).replace("T", " ")

export const metadata = (started: number, position: bigint, finished: number): Buffer =>
  Buffer.from(
    `Started dump at: ${timeOf(started)}\nSHOW MASTER STATUS:\n\tLog: tidb-binlog\n\tPos: ${position}\n\tGTID:\n\n` +
      `Finished dump at: ${timeOf(finished)}\n`,
  )
