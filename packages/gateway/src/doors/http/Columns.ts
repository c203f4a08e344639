import type { FieldPacket } from "mysql2"

/** A column as the client knows it. */
export interface Column {
  readonly name: string
  readonly type: string
  readonly nullable: boolean
}

const Flag = { notNull: 0x1, unsigned: 0x20, enum: 0x100, set: 0x800 } as const
const binaryCharset = 63

type Names = Readonly<Record<number, string>>

const integers: Names = { 1: "TINYINT", 2: "SMALLINT", 3: "INT", 8: "BIGINT", 9: "MEDIUMINT" }

const others: Names = {
  0: "DECIMAL",
  4: "FLOAT",
  5: "DOUBLE",
  6: "NULL",
  7: "TIMESTAMP",
  10: "DATE",
  11: "TIME",
  12: "DATETIME",
  13: "YEAR",
  14: "DATE",
  16: "BIT",
  225: "VECTOR",
  245: "JSON",
  246: "DECIMAL",
  247: "ENUM",
  248: "SET",
}

const blobs: Names = { 249: "TINY", 250: "MEDIUM", 251: "LONG" }
const [anyBlob, fixedString] = [252, 254]

/** MySQL sends all four sizes as one type. They differ in length, which for text is four bytes to a character. */
const sizeOf = (length: number): string => {
  if (length <= 0xff) return "TINY"
  if (length <= 0xffff) return ""
  return length <= 0xff_ffff ? "MEDIUM" : "LONG"
}

const typeOf = ({ columnType = -1, columnLength = 0, characterSet }: FieldPacket, flags: number): string => {
  const integer = integers[columnType]
  if (integer) return flags & Flag.unsigned ? `UNSIGNED ${integer}` : integer
  const other = others[columnType]
  if (other) return other
  if (flags & Flag.enum) return "ENUM"
  if (flags & Flag.set) return "SET"
  const isBinary = characterSet === binaryCharset
  const size = columnType === anyBlob ? sizeOf(isBinary ? columnLength : columnLength / 4) : blobs[columnType]
  if (size !== undefined) return `${size}${isBinary ? "BLOB" : "TEXT"}`
  if (columnType === fixedString) return isBinary ? "BINARY" : "CHAR"
  return isBinary ? "VARBINARY" : "VARCHAR"
}

export const of = (field: FieldPacket): Column => {
  const flags = Number(field.flags)
  return { name: field.name, type: typeOf(field, flags), nullable: !(flags & Flag.notNull) }
}

export const encodingOf = ({ type }: Column): "hex" | "utf8" => (/BLOB|BINARY|BIT/.test(type) ? "hex" : "utf8")
