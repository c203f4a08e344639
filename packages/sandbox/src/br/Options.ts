/** The flags of BR that change what the stand-in does. Others are passed over. */

import { Effect } from "effect"
import { SandboxError } from "../SandboxError.js"
import type { Request } from "./Kinds.js"
import type { TableFilter } from "./TableFilter.js"

export interface Options {
  readonly filter: TableFilter
  readonly hasFilter: boolean
  readonly checksRequirements: boolean
  readonly withSysTable: boolean
  /** The `mysql` schema's tables are swapped for the backup's, instead of being added to. */
  readonly fastLoadSysTables: boolean
  /** A restore leaves a lock in the log that it reads. No flag changes that. */
  readonly locksLog: boolean
}

const numbersOf = (version: string) => (version.match(/\d+/g) ?? []).slice(0, 3).map(Number)

export const lineOf = (version: string): string => numbersOf(version).slice(0, 2).join(".")

const isAtLeast = (version: string, least: string) =>
  numbersOf(version).join(".").localeCompare(least, "en", { numeric: true }) >= 0

/** Every value of a flag. Each option is one argument, so the value of one that is no switch may be the next. */
const valuesIn = ({ spec }: Request, name: string, isSwitch = false) =>
  (spec.br?.options ?? []).flatMap((option, i, all) => {
    if (option === `--${name}`) return isSwitch ? "true" : (all[i + 1] ?? "")
    return option.startsWith(`--${name}=`) ? option.slice(name.length + 3) : []
  })

/** Empty for the data that belongs to no keyspace. */
export const keyspaceOf = (request: Request): string => valuesIn(request, "keyspace-name").at(-1) ?? ""

export const backupTsOf = (request: Request): string | undefined => valuesIn(request, "backupts").at(-1)

export const of = (
  request: Request,
  { brVersion }: { readonly brVersion: string },
): Effect.Effect<Options, SandboxError> => {
  const { spec } = request
  const valuesOf = (name: string) => valuesIn(request, name, true)
  const isOn = (name: string, otherwise: boolean) => /^(1|t|true)$/i.test(valuesOf(name).at(-1) ?? String(otherwise))

  const hasFastLoad = isAtLeast(brVersion, "8.5.5")
  if (!hasFastLoad && valuesOf("fast-load-sys-tables").length > 0) {
    return new SandboxError({ message: "unknown flag: --fast-load-sys-tables" })
  }
  const filter = [...(spec.tableFilter ?? []), ...valuesIn(request, "filter")]
  return Effect.succeed({
    filter: filter.length > 0 ? filter : ["*.*"],
    hasFilter: filter.length > 0,
    checksRequirements: isOn("check-requirements", spec.br?.checkRequirements ?? true),
    withSysTable: isOn("with-sys-table", isAtLeast(brVersion, "7.6.0")),
    fastLoadSysTables: isOn("fast-load-sys-tables", hasFastLoad),
    locksLog: isAtLeast(brVersion, "8.5.0"),
  })
}
