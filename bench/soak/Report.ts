import { allBlows, cloudFaults } from "./Faults.js"
import { growthOf, limits, measures } from "./Levels.js"
import { clouds } from "./Manifests.js"
import type { Series } from "./Rounds.js"
import type { Job } from "./Runs.js"
import type { Tally } from "./Tally.js"
import { keyOf } from "./Tenant.js"
import { jobKinds, kindNames } from "./World.js"

const table = (rows: ReadonlyArray<ReadonlyArray<string | number>>): string =>
  rows.map(([name, ...cells]) => `${name}`.padEnd(30) + cells.map((cell) => `${cell}`.padStart(10)).join("")).join("\n")

const verbs = ["create", "edit", "delete"] as const

/** How much has happened so far, and what never has. */
export const activityOf = (
  tally: Tally,
  jobs: ReadonlyArray<Job>,
): { readonly text: string; readonly missed: ReadonlyArray<string> } => {
  const count = (kind: string, result: Job["result"]) =>
    jobs.filter((job) => job.kind === kind && job.result === result).length
  const inClouds = clouds.flatMap((cloud) => cloudFaults.map((fault) => `${cloud} ${fault}`))
  const tables = [
    table([
      ["Operations in the storm", ...verbs],
      ...kindNames.map((kind) => [kind, ...verbs.map((verb) => tally.of(keyOf({ verb, kind })))]),
    ]),
    `${tally.of("aws")} were on AWS and ${tally.of("gcp")} on GCP. Another ${tally.of("refused")} were refused, and ${tally.of("unanswered")} met an outage.`,
    table([
      ["Jobs in the storm", "succeeded", "failed", "other"],
      ...jobKinds.map((kind) => [kind, count(kind, "Succeeded"), count(kind, "Failed"), count(kind, undefined)]),
    ]),
    table([
      ["Faults in the storm", "struck", "a write"],
      ...allBlows.map((name) => [name, tally.of(name)]),
      ...inClouds.map((name) => [name, tally.of(name), tally.of(`${name} on a write`)]),
    ]),
    `Hosts exited ${tally.of("lease lost")} times for a lost lease, and ${tally.of("start refused")} times at their start.`,
  ]
  const required = [
    ...kindNames.flatMap((kind) => verbs.map((verb) => keyOf({ verb, kind }))),
    ...allBlows,
    ...inClouds,
  ]
  const missed = [
    ...required.filter((name) => tally.of(name) === 0),
    ...jobKinds.filter((kind) => count(kind, "Succeeded") === 0).map((kind) => `${kind} succeeded`),
  ]
  return { text: tables.join("\n\n"), missed: missed.map((name) => `this never happened in the storm: ${name}`) }
}

export const levelsOf = (series: Series): string =>
  series.leader.length === 0
    ? "There were no rounds, so memory, sockets and fibers were not judged."
    : table([
        ["At rest after round", ...series.leader.map((_, index) => index + 1), "growth", "limit"],
        ...Object.entries(series).flatMap(([role, levels]) =>
          measures.map((measure) => [
            `${role} ${measure}`,
            ...levels.map((level) => Number(level[measure].toFixed(1))),
            growthOf(levels, measure).toFixed(2),
            limits[measure],
          ]),
        ),
      ])
