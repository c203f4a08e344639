import { gzipSync } from "node:zlib"
import { Array as Arrays, Schema } from "effect"
import type { Home } from "../pools/Home.js"

// Where audit records are kept, and how. Stored records depend on these forms.

const name = "[a-z0-9][-a-z0-9.]{0,62}"

export const AuditRecord = Schema.Struct({
  /** A record can come twice, and then has the same. */
  id: Schema.String.pipe(Schema.maxLength(64)),
  tenant: Schema.String.pipe(Schema.pattern(new RegExp(`^(ServerlessCluster|Branch)/${name}/${name}$`))),
  time: Schema.String.pipe(Schema.maxLength(40)),
  json: Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
})
export type AuditRecord = typeof AuditRecord.Type

export const dayOf = (millis: number): string => new Date(millis).toISOString().slice(0, 10)

/** The day is that of the writing, so that a day which has been deleted gets no more. */
export const folderOf = ({ target, pool }: Home, day: string): string =>
  `${target.cluster.status.storageAccess?.prefix}/audit/${pool.metadata.name}/${day}`

/** A tenant's line. */
export interface Line {
  readonly tenant: string
  readonly text: string
}

export const lineOf = ({ json, ...record }: AuditRecord): Line => ({
  tenant: record.tenant,
  text: `${JSON.stringify({ ...json, ...record })}\n`,
})

/** One new file for each tenant. None is ever written to again. */
export const filesOf = (lines: ReadonlyArray<Line>, now: number, nonce: string): ReadonlyMap<string, Uint8Array> => {
  const time = new Date(now).toISOString().slice(11, 19).replaceAll(":", "")
  const byTenant = Object.entries(Arrays.groupBy(lines, ({ tenant }) => tenant))
  return new Map(
    byTenant.map(([tenant, own]) => [
      `${tenant}/${time}-${nonce}.jsonl.gz`,
      gzipSync(own.map(({ text }) => text).join("")),
    ]),
  )
}
