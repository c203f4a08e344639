import { counted, Orphans } from "@infra/core/internal"
import { Array as Arrays } from "effect"
import { oneLine, table } from "../Output.js"

interface Report {
  readonly json: unknown
  readonly text: ReadonlyArray<string>
}

const resourceOf = ({ item, object, replaced }: Orphans.Verdict) => ({
  id: item.handle,
  type: item.resource.noun,
  cloud: item.cloud,
  account: item.account,
  region: item.region,
  cloudId: item.id,
  place: item.place,
  purpose: item.purpose,
  owner: { id: item.owner, object, replaced },
})

const scopeOf = (installation: string, { stock, gaps, doubt }: Orphans.Survey) => ({
  installation,
  complete: gaps.length === 0,
  problems: gaps,
  doubt,
  searched: stock.places.map(({ cloud, account, regions, problem }) => ({ cloud, account, regions, problem })),
})

const rowOf = ({ item, state }: Orphans.Verdict) =>
  [item.handle, state, item.resource.noun, item.region ?? "global", `${item.id} ${item.place ?? ""}`].map(oneLine)

/** One owner's resources in one account, and why any of them can't be deleted. */
const sectionOf = (verdicts: Arrays.NonEmptyReadonlyArray<Orphans.Verdict>): ReadonlyArray<string> => {
  const [{ item, object, replaced }] = verdicts
  const owner = `${object ?? `The owner ${item.owner}`}${replaced ? " (an earlier one of that name)" : ""}`
  const explained = verdicts.filter(({ reason }) => reason)
  const reasons = Object.entries(Arrays.groupBy(explained, ({ state, reason }) => `${state}: ${reason}`)).map(
    ([why, those]) =>
      those.length === verdicts.length ? why : `${why} (${those.map((one) => one.item.handle).join(", ")})`,
  )
  const lines = [
    ...table([["ID", "STATE", "TYPE", "REGION", "CLOUD ID"], ...verdicts.map(rowOf)]),
    ...reasons.map(oneLine),
  ]
  return [oneLine(`${owner}, in ${item.cloud}/${item.account}`), ...lines.map((line) => `  ${line}`), ""]
}

export const listing = (installation: string, survey: Orphans.Survey, withRetained: boolean): Report => {
  const { verdicts, stock, gaps } = survey
  const countOf = (wanted: Orphans.Verdict["state"]) => verdicts.filter(({ state }) => state === wanted).length
  const counts = {
    orphans: verdicts.filter(Orphans.isOrphan).length,
    retained: countOf("Retained"),
    unknown: countOf("Unknown"),
    owned: countOf("Owned"),
  }
  const shown = verdicts.filter(({ state }) => state !== "Owned" && (withRetained || state !== "Retained"))
  const sections = Arrays.groupBy(shown, ({ item, object }) => `${item.cloud} ${item.account} ${object} ${item.owner}`)
  const others = [
    ...(counts.unknown > 0 ? [`${counts.unknown} unknown`] : []),
    ...(counts.retained > 0 ? [`${counts.retained} retained${withRetained ? "" : " (see --retained)"}`] : []),
    `${counts.owned} with an owner`,
  ]
  const resources = shown.map((verdict) => {
    const { state, reason, after } = verdict
    return { ...resourceOf(verdict), state, reason, after }
  })
  return {
    json: { ...scopeOf(installation, survey), counts, resources },
    text: [
      ...Object.entries(sections)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .flatMap(([, section]) => sectionOf(section)),
      ...stock.places.map(({ cloud, account, regions, problem }) =>
        oneLine(
          `${problem ? "Could not search all of" : "Searched"} ${cloud}/${account}: ${["global", ...regions].join(", ")}`,
        ),
      ),
      `Installation ${installation}: ${gaps.length > 0 ? "at least " : ""}${[counted(counts.orphans, "orphan"), ...others].join(", ")}.`,
    ],
  }
}

export const progress = ({ verdict: { item }, problem }: Orphans.Removal): string =>
  oneLine(
    problem === undefined
      ? `Deleted ${item.handle}, ${Orphans.describe(item)}`
      : `Did not delete ${item.handle}, ${Orphans.describe(item)}: ${problem}`,
  )

export const summary = (
  installation: string,
  survey: Orphans.Survey,
  removals: ReadonlyArray<Orphans.Removal>,
): Report => {
  const results = removals.map(({ verdict, problem }) => ({
    ...resourceOf(verdict),
    deleted: problem === undefined,
    problem,
  }))
  return {
    json: { ...scopeOf(installation, survey), results },
    text: [`Deleted ${results.filter(({ deleted }) => deleted).length} of ${counted(results.length, "orphan")}.`],
  }
}
