import { expect, test } from "vitest"
import * as Levels from "../soak/Levels.js"
import * as Report from "../soak/Report.js"
import * as Runs from "../soak/Runs.js"
import { Tally } from "../soak/Tally.js"

const job: Runs.Job = {
  kind: "Backup",
  name: "nightly",
  owner: "1",
  result: "Succeeded",
  failure: undefined,
  wasDisturbed: false,
  lostNodes: false,
}

const start = (pod: string, owner = "1", ...args: Array<string>): Runs.Entry => ({
  pod,
  labels: { "cloud.pingcap.com/owner": owner },
  command: "/tidb-backup-manager",
  args: args.length > 0 ? args : ["backup"],
})

const failed = (reason: string): Runs.Job => ({ ...job, result: "Failed", failure: { reason, message: "EPIPE" } })

test.each<[string, Runs.Job, Array<Runs.Entry>, Array<string>]>([
  ["one run", job, [start("a"), start("b", "1", "clean"), start("c", "2", "backup", "--subcommand=log-start")], []],
  ["two runs", job, [start("a"), start("b")], ["Backup nightly ran 2 times, in a, b"]],
  ["no run", job, [], ["Backup nightly succeeded without having run"]],
  ["a second run under another owner", job, [start("a"), start("b", "2")], ["the pod b ran for no job that was seen"]],
  ["a failure", failed("JobLost"), [start("a")], ["Backup nightly failed with JobLost: EPIPE"]],
  ["a restarted TiDB", { ...failed("BrFailed"), wasDisturbed: true }, [start("a")], []],
  ["a deleted Cluster", failed("ClusterDeleted"), [], []],
])("the soak judges %s", (_, job, starts, problems) => expect(Runs.problemsOf([job], starts)).toEqual(problems))

const end = (pod: string, signalled = true, exitCode = 0) => ({ pod, signalled, exitCode })
const moved: Runs.Job = { ...job, kind: "Import", lostNodes: true }
const cut: Runs.Job = { ...moved, result: "Failed", failure: { reason: "CannotResume", message: "no key" } }
const silent: Runs.Job = { ...cut, kind: "Restore", failure: { reason: "BrFailed", message: "AlreadyFailed" } }

test.each<[string, boolean, Runs.Job, Array<Runs.Entry>]>([
  ["a pod after one that went with its node", true, moved, [start("a"), end("a"), start("b")]],
  ["a pod after one that lost its TiDB first", true, moved, [start("a"), end("a", false, 1), start("b")]],
  ["a Restore whose pod went before it ran", true, silent, []],
  ["another failure during an upgrade", false, { ...cut, failure: { reason: "JobLost", message: "" } }, []],
  ["a pod beside one that is still stopping", false, moved, [start("a"), start("b"), end("a")]],
  ["a pod after one that finished", false, moved, [start("a"), end("a", false), start("b")]],
  [
    "a third pod after one that finished",
    false,
    moved,
    [start("a"), end("a"), start("b"), end("b", false), start("c")],
  ],
  ["a pod stopped without an upgrade", false, { ...moved, lostNodes: false }, [start("a"), end("a"), start("b")]],
  ["a second Restore", false, { ...moved, kind: "Restore" }, [start("a"), end("a"), start("b")]],
  ["a failure of a pod that went with its node", true, cut, [start("a"), end("a")]],
  ["a failure of a pod that was left alone", false, cut, [start("a"), end("a", false)]],
  ["a failure of a pod stopped without an upgrade", false, { ...cut, lostNodes: false }, [start("a"), end("a")]],
])("the soak, given %s, passes it: %s", (_, passes, job, journal) =>
  expect(Runs.problemsOf([job], journal)).toHaveLength(passes ? 0 : 1),
)

const level: Levels.Level = { pid: 1, heapMiB: 90, residentMiB: 300, sockets: 30, fibers: 200 }

test.each<[string, keyof Levels.Level, Array<number>, Array<string>]>([
  ["a warm-up", "heapMiB", [50, 90, 90.4, 90.1, 90.6, 90.5], []],
  ["one odd round", "sockets", [30, 30, 30, 30, 30, 45], []],
  ["one fiber a round", "fibers", [1, 2, 3, 4, 5, 6], ["the leader's fibers grew by 1.0 a round"]],
  ["a leak on AWS", "sockets", [1, 1, 2, 2, 3, 3], ["the leader's sockets grew by 0.5 a round"]],
  ["a leak on GCP", "sockets", [0, 1, 1, 2, 2, 3], ["the leader's sockets grew by 0.5 a round"]],
  ["a missing figure", "fibers", Array(6).fill(Number.NaN), ["the leader's fibers grew by NaN a round"]],
  ["a new process", "pid", [1, 1, 1, 2, 2, 2], [expect.stringContaining("was replaced")]],
])("the soak judges levels with %s", (_, key, values, problems) => {
  const levels = values.map((value) => ({ ...level, [key]: value }))
  expect(Levels.problemsOf("leader", levels)).toEqual(problems)
})

test("the soak names what never happened", () => {
  const tally = new Tally()
  tally.add("edit TiCDC")
  const missed = Report.activityOf(tally, [job]).missed.map((line) => line.split(": ")[1])
  expect(missed).toEqual(expect.arrayContaining(["delete TiCDC", "watches cut", "gcp throttle", "Import succeeded"]))
  for (const done of ["edit TiCDC", "Backup succeeded"]) expect(missed).not.toContain(done)
})
