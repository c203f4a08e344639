/** From the foundation up, so that the first one in trouble is the likely cause of the others'. */
export const checks = ["pd", "tikv", "tidb", "sql"] as const
type Check = (typeof checks)[number]

export interface Finding {
  /** `Degraded` still serves, with some nodes down. `Unknown` says nothing of the database: we could not ask it. */
  readonly state: "Up" | "Degraded" | "Down" | "Unknown"
  /** It is published, so it must hold no secret. */
  readonly problem?: string | undefined
  /** For SQL: how long the write and the read took, without the tunnel and the login. */
  readonly querySeconds?: number | undefined
}

export type Reading = Readonly<Record<Check, Finding & { readonly seconds: number }>>

export const up: Finding = { state: "Up" }

/** For a cluster that could not be asked at all. */
export const blind = (problem: string): Reading => {
  const finding = { state: "Unknown", problem, seconds: 0 } as const
  return { pd: finding, tikv: finding, tidb: finding, sql: finding }
}

const titles: Readonly<Record<Check, string>> = { pd: "PD", tikv: "TiKV", tidb: "TiDB", sql: "SQL" }

interface Trouble {
  readonly state: Finding["state"]
  readonly title: string
  readonly message: string
}

/** The gravest finding in one of these states, which are given from the gravest on. */
export const troubleIn = (
  reading: Reading,
  states: ReadonlyArray<Finding["state"]> = ["Down", "Degraded", "Unknown"],
): Trouble | undefined =>
  states.flatMap((state) =>
    checks
      .filter((check) => reading[check].state === state)
      .map((check) => ({ state, title: titles[check], message: `${titles[check]}: ${reading[check].problem}` })),
  )[0]
