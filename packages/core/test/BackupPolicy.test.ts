import { annotations, Backup, Cluster, Controllers, Network, Restore, Secret, secretData } from "@infra/core"
import { MemoryPorts } from "@infra/core/testing"
import { Effect, TestClock } from "effect"
import { describe, expect } from "vitest"
import { applyPlatform, examples, withSpec } from "./support/Examples.js"
import { applyExisting, existing, theirs } from "./support/Existing.js"
import { addCluster, backUp, databaseOf, get, operator, remove, restore, stateOf, statusOf } from "./support/Jobs.js"
import {
  at,
  backupCalled,
  backups,
  conditionOf,
  foldersOf,
  layer,
  logged,
  loseStatus,
  names,
  policy,
  policyStatus,
  rangeOf,
  story,
  until,
  verdictOf,
} from "./support/Policy.js"
import { after, all, current, database, edit, eventsOf, named, plane, reason, removeObject } from "./support/Running.js"

const [scheduled, logging] = [verdictOf("BackupsScheduled"), verdictOf("LogBackup")]
const task = named(operator.Backup, "db-log")
const meddle = (patch) =>
  Effect.flatMap(Effect.zip(plane, task), ([client, it]) =>
    patch.status ? client.patchStatus(operator.Backup, it, patch.status) : client.patch(operator.Backup, it, patch),
  )
const removeBackup = (name) => Effect.flatMap(backupCalled(name), ({ metadata }) => remove(Backup, metadata.name))
const restoreTo = (name, pointInTime, as) =>
  Effect.flatMap(backupCalled(name), ({ metadata }) => restore({ backupName: metadata.name, pointInTime }, as))

describe("a schedule", () => {
  story(
    "takes one Backup for each time, one for all that were missed, and never two at once",
    policy(),
    function* (it) {
      expect(yield* policyStatus).toMatchObject({ nextScheduleTime: at("02:00") })
      expect(yield* names).toEqual([])
      yield* until("02:05")
      const [{ metadata, spec, status }] = yield* backups
      expect([metadata.ownerReferences, status.phase]).toEqual([undefined, "Succeeded"])
      expect(spec).toEqual({ clusterName: "orders", deletionPolicy: "Delete", retention: "4h" })
      expect(yield* policyStatus).toEqual({
        lastBackup: metadata.name,
        lastScheduleTime: at("02:00"),
        nextScheduleTime: at("04:00"),
        lastGoodBackup: metadata.name,
        lastGoodTime: status.snapshotTime,
      })

      yield* Effect.all([it.program.stop, database({ br: "slow" }), until("08:30")])
      yield* after(it.world.start(Controllers.all, layer))
      yield* until("10:05")
      expect(yield* scheduled).toBe("True Scheduled")
      yield* until("12:05")
      // The first has expired, but nothing has taken its place.
      expect([yield* names, yield* scheduled]).toEqual([["0200", "0800"], "False BackupOverdue"])
      yield* after(database({ br: undefined }))
      expect([yield* names, yield* scheduled]).toEqual([["0800", "1200"], "True Scheduled"])
      yield* after(removeBackup("1200"))
      expect(yield* names).toEqual(["0800"])
      yield* after(edit({ backup: null }))
      expect([yield* policyStatus, yield* scheduled, yield* names]).toEqual([undefined, undefined, ["0800"]])
    },
  )

  story(
    "reports failures, lets them expire, and leaves a paused Cluster asleep",
    policy({ retention: "1h" }),
    function* () {
      yield* Effect.all([until("02:05"), database({ br: "failing" }), until("04:05")])
      expect(yield* eventsOf("BackupFailed")).toEqual([expect.stringMatching(/^Warning .*-0400-.*checksum mismatch/)])
      yield* until("05:30")
      expect([yield* names, yield* scheduled, yield* reason]).toEqual([["0200"], "False BackupFailed", "Ready"])
      yield* Effect.all([database({ br: undefined }), until("06:05")])
      expect([yield* names, yield* scheduled]).toEqual([["0600"], "True Scheduled"])

      yield* Effect.all([edit({ paused: true }), until("12:30")])
      expect([yield* names, yield* scheduled]).toEqual([["0600"], "Unknown ClusterPaused"])
      expect((yield* statusOf(Network, "shop")).phase).toBe("Hibernated")
      yield* after(edit({ paused: false }))
      expect(yield* names).toEqual(["1200"])
      yield* after(edit(policy({ schedule: "0 0 30 2 *", retention: "1s" })))
      expect([yield* scheduled, (yield* backupCalled("1200")).spec.retention]).toEqual(["False InvalidSpec", "1h"])
    },
  )

  const withoutStore = (world) => Effect.zipRight(applyExisting(world), world.apply(Cluster, existing.cluster))

  story("says so when an existing cluster has no store", withoutStore, function* ({ world }) {
    yield* after(world.patch(Cluster, existing.cluster.metadata, { spec: logged({ schedule: "10 0 * * *" }) }))
    const { conditions, backup } = yield* statusOf(Cluster, existing.cluster.metadata.name)
    expect(conditions.map(({ reason }) => reason)).toEqual(["Ready", "NoBackupStore", "NoBackupStore"])
    expect([backup.log, yield* names]).toEqual([undefined, []])
    expect(yield* world.events).toContainEqual(expect.stringMatching(/^Warning NoBackupStore .*backupStore/))
  })
})

story("retention follows an edit, and spares what is in use, suspended or the last", policy(), function* ({ world }) {
  const patch = (name, fields) =>
    Effect.flatMap(backupCalled(name), ({ metadata }) => world.patch(Backup, metadata, fields))
  yield* Effect.all([backUp("brief", { retention: "5m" }), edit(policy({ retention: "1d" })), until("01:30")])
  expect(yield* names).toEqual(["brief"])
  yield* until("10:05")
  expect(yield* names).toEqual(["0200", "0400", "0600", "0800", "1000"])
  yield* Effect.all([
    patch("0200", { spec: { retention: "30d" } }),
    patch("0400", { metadata: { annotations: { [annotations.suspend]: "true" } } }),
    restoreTo("0600", undefined, "waiting"),
  ])
  yield* after(edit(policy({ retention: "1h" })))
  expect(yield* names).toEqual(["0200", "0400", "0600", "1000"])
  yield* after(patch("0400", { metadata: { annotations: { [annotations.suspend]: null } } }))
  yield* after(remove(Cluster, "orders"), remove(Restore, "waiting"))
  expect(yield* names).toEqual(["0200", "1000"])
  // Another Cluster of the same name has other data.
  yield* Effect.all([addCluster("orders", policy({ retention: "1h" })), until("14:05")])
  expect(yield* names).toEqual(["0200", "1000", "1400"])
})

const inStore = (world) =>
  Effect.all([
    applyExisting(world, {
      backupStore: { endpoint: "https://192.0.2.9", bucket: "backups", credentialsSecretRef: { name: "keys" } },
    }),
    world.apply(Secret, {
      metadata: { name: "keys" },
      data: secretData({ AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "dummy" }),
    }),
    world.apply(Cluster, withSpec(existing.cluster, logged())),
  ])

describe("a log", () => {
  const suspended = { ...examples.network.metadata, annotations: { [annotations.suspend]: "true" } }
  story(
    "waits for a Network that is not built yet, and does not take it for lost",
    (world) =>
      Effect.all([
        applyPlatform(world),
        world.apply(Network, { ...examples.network, metadata: suspended }),
        world.apply(Cluster, withSpec(examples.cluster, logged())),
      ]),
    function* ({ world }) {
      expect(yield* logging).toBe("Unknown ClusterNotReady")
      yield* after(world.patch(Network, suspended, { metadata: { annotations: { [annotations.suspend]: null } } }))
      expect(yield* logging).toBe("True Running")
    },
  )

  story("keeps the whole retention restorable, and no more than that needs", logged(), function* () {
    expect([yield* names, yield* logging]).toEqual([["log"], "True Running"])
    expect((yield* task).spec).toMatchObject({ backupMode: "log", logSubcommand: "log-start", cleanPolicy: "Retain" })
    yield* Effect.all([backUp("kept"), addCluster(), until("05:50")])
    // It has expired, but the moments from 01:50 to 02:00 need the one before them.
    expect(yield* names).toEqual(["0200", "0400", "kept"])
    const { recoverable, log } = yield* policyStatus
    expect(recoverable).toMatchObject({ backupName: "kept", until: at("05:50") })
    expect((yield* task).spec.logTruncateUntil).toBe((yield* statusOf(Backup, "kept")).snapshotTs)

    yield* Effect.all([databaseOf("copy", { br: "slow" }), restoreTo("kept", at("01:55"), "again"), until("06:20")])
    expect([yield* stateOf(Restore, "again"), (yield* policyStatus).log.truncatedTs]).toEqual([
      expect.stringMatching(/^Running/),
      log.truncatedTs,
    ])
    expect((yield* all(operator.Restore))[0].spec).toMatchObject({
      restoreMode: "pitr",
      pitrRestoredTs: `${BigInt(Date.parse(at("01:55"))) << 18n}`,
      s3: { prefix: log.prefix },
      pitrFullBackupStorageProvider: { s3: { prefix: (yield* statusOf(Backup, "kept")).location.prefix } },
    })
    yield* after(databaseOf("copy", { br: undefined }))
    expect(yield* stateOf(Restore, "again")).toBe("Succeeded Ready")
    const base = yield* backupCalled("0200")
    expect([(yield* rangeOf(base)).from, (yield* statusOf(Backup, "kept")).log]).toEqual([
      BigInt(base.status.snapshotTs),
      undefined,
    ])
    yield* after(restoreTo("kept", at("03:00"), "late"))
    expect(yield* stateOf(Restore, "late")).toBe("Failed OutsideWindow")

    // The log cannot keep up, and the Cluster cannot pause. It still takes writes, so it is still backed up.
    yield* Effect.all([edit({ paused: true }), database({ br: undefined }), TestClock.adjust("45 minutes")])
    expect([yield* reason, yield* logging]).toEqual(["RuledOut", "False Lagging"])
    yield* until("08:05")
    expect([yield* names, yield* logging]).toEqual([["0400", "0600", "0800", "kept"], "True Running"])
    yield* after(edit(logged({ pointInTime: false })))
    expect([(yield* current).status.phase, yield* logging, yield* task]).toEqual(["Paused", undefined, undefined])
    expect((yield* backupCalled("0400")).status.log).toMatchObject({ prefix: log.prefix, endTime: at("08:05") })
  })

  story("writes its checkpoint about once a minute", logged(), function* ({ world }) {
    const before = (yield* world.sideEffects).length
    for (let i = 0; i < 30; i++) yield* Effect.zipRight(MemoryPorts.flushLogs, TestClock.adjust("6 seconds"))
    expect((yield* world.sideEffects).slice(before)).toEqual(
      Array(4).fill(expect.stringContaining("Cluster default/orders")),
    )
  })

  story("outlives its Cluster, and goes with its last Backup", logged(), function* () {
    yield* Effect.all([addCluster(), until("02:30")])
    yield* after(remove(Cluster, "orders"))
    expect([yield* get(Cluster, "orders"), yield* all(operator.Backup)]).toEqual([undefined, []])
    yield* after(restoreTo("0200", at("02:31"), "late"), restoreTo("0200", at("02:30"), "again"))
    expect([yield* stateOf(Restore, "late"), yield* stateOf(Restore, "again")]).toEqual([
      "Failed OutsideWindow",
      "Succeeded Ready",
    ])
    yield* until("05:55")
    expect(yield* names).toEqual(["0200", "log"])
    yield* until("12:00")
    expect([yield* names, (yield* foldersOf("log")).length]).toEqual([["0200"], 1])
    yield* after(removeBackup("0200"))
    expect([yield* foldersOf("log"), yield* foldersOf("backups")]).toEqual([[], []])
  })

  const steps = {
    Cluster: remove(Cluster, "orders"),
    off: edit(logged({ pointInTime: false })),
    log: removeBackup("log"),
    other: remove(Backup, "other"),
  }
  for (const [deletionPolicy, order] of [
    ["Delete", "log other Cluster"],
    ["Delete", "log+other+Cluster"],
    ["Delete", "off+log other"],
    ["Retain", "other log Cluster"],
    ["Retain", "Cluster other log"],
    ["Retain", "log+other+off"],
  ]) {
    const isKept = deletionPolicy === "Retain"
    story(`is ${isKept ? "kept beside retained files" : "deleted"} in the order ${order}`, logged(), function* () {
      yield* after(backUp("other", { deletionPolicy }))
      for (const together of order.split(" ")) {
        expect(yield* foldersOf("log")).toHaveLength(1)
        yield* after(...together.split("+").map((step) => steps[step]))
        yield* MemoryPorts.flushLogs
      }
      const left = [yield* foldersOf("log"), yield* foldersOf("backups"), yield* backups]
      expect(left.map(({ length }) => length)).toEqual(isKept ? [1, 1, 0] : [0, 0, 0])
    })
  }

  story("that fails is replaced, ever more slowly, by one with a snapshot of its own", logged(), function* ({ world }) {
    const first = (yield* policyStatus).log.prefix
    const conditions = [
      { type: "RetryFailed", status: "True", reason: "LogBackupErrorPaused", message: "denied, secret_key=hunter2" },
    ]
    yield* Effect.all([
      database({ br: "failing" }),
      meddle({ status: { phase: "RetryFailed", conditions } }),
      until("01:50"),
    ])
    expect(yield* conditionOf("LogBackup")).toMatchObject({
      reason: "LogFailed",
      message: expect.stringContaining("storage is unavailable"),
    })
    expect(yield* eventsOf("LogFailed")).toContainEqual(expect.stringMatching(/denied, secret_key=\*\*\*$/))
    const starts = (yield* world.sideEffects).filter((effect) => /^create Backup \S+\/db-log /.test(effect))
    expect([starts.length > 4, starts.length < 12, (yield* policyStatus).recoverable]).toEqual([true, true, undefined])
    yield* Effect.all([database({ br: undefined }), until("03:30")])
    const second = (yield* policyStatus).log.prefix
    expect([yield* logging, yield* foldersOf("log")]).toEqual(["True Running", [first, second]])

    yield* after(removeObject(operator.Backup, "db-log"))
    const { log, recoverable } = yield* policyStatus
    expect([yield* logging, yield* foldersOf("log")]).toEqual(["True Running", [first, second, log.prefix]])
    expect(recoverable.backupName).toBe(log.firstBackup)
  })

  story("says when it could not be truncated or stopped, and stops all the same", logged(), function* () {
    const failed = { phase: "Failed", conditions: [{ type: "Failed", status: "True", message: "PD timed out" }] }
    yield* Effect.all([meddle({ status: { logSubCommandStatuses: { "log-truncate": failed } } }), until("00:20")])
    expect([yield* logging, (yield* policyStatus).recoverable.until]).toEqual(["False TruncationFailed", at("00:20")])
    yield* after(meddle({ status: { logSubCommandStatuses: { "log-stop": failed } } }), edit({ backup: null }))
    expect(yield* eventsOf("LogNotStopped")).toEqual([expect.stringMatching(/br log stop.*PD timed out/)])
    expect([yield* policyStatus, yield* task]).toEqual([undefined, undefined])

    // The Job that is to stop the next one dies without a word.
    yield* after(edit(logged()))
    yield* after(database({ br: "stuck" }), edit({ backup: null }))
    expect(yield* logging).toBe("Unknown Stopping")
    yield* after(TestClock.adjust("15 minutes"))
    expect((yield* eventsOf("LogNotStopped")).at(-1)).toMatch(/did not end within 30 minutes/)
    expect([yield* policyStatus, yield* task]).toEqual([undefined, undefined])
  })

  story(
    "on an existing cluster uses the store's keys, and starts anew in another store",
    inStore,
    function* ({ world }) {
      const writesTo = Effect.gen(function* () {
        const [{ spec }] = yield* (yield* theirs).live.list(operator.Backup)
        const { backupName } = (yield* statusOf(Cluster, "trial")).backup.recoverable
        return [spec.s3.secretName, spec.s3.bucket, (yield* statusOf(Backup, backupName)).location.bucket]
      })
      expect(yield* writesTo).toEqual(["db-storage-key", "backups", "backups"])
      yield* after(
        world.patch(Network, existing.network.metadata, { spec: { existing: { backupStore: { bucket: "moved" } } } }),
      )
      expect(yield* writesTo).toEqual(["db-storage-key", "moved", "moved"])
    },
  )

  story("waits for a Restore into its Cluster, and never starts on one that is deleted first", {}, function* () {
    yield* after(backUp(), addCluster())
    yield* after(
      databaseOf("copy", { br: "slow" }),
      restore(),
      addCluster("copy", logged()),
      database({ br: "stuck" }),
      edit(logged()),
    )
    const copy = yield* statusOf(Cluster, "copy")
    expect([copy.backup.log, copy.conditions.at(-1).reason, yield* logging]).toEqual([
      undefined,
      "AwaitingTurn",
      "Unknown Starting",
    ])
    yield* after(databaseOf("copy", { br: undefined }), remove(Cluster, "orders"))
    expect([(yield* statusOf(Cluster, "copy")).backup.log.state, yield* current]).toEqual(["Running", undefined])
  })

  story("is adopted by a control plane that was restored without any status", logged(), function* ({ world, program }) {
    yield* until("06:20")
    const [before, taken, { metadata }] = [yield* policyStatus, yield* names, yield* task]
    yield* Effect.zipRight(program.stop, loseStatus)
    const again = yield* world.start(Controllers.all, layer)
    yield* after()
    expect(yield* policyStatus).toEqual({ ...before, log: { ...before.log, firstBackup: expect.any(String) } })
    expect([yield* names, (yield* task).metadata.uid]).toEqual([taken, metadata.uid])

    // This time the log's task is lost too, and the newest Backup is restored after the others.
    const newest = yield* backupCalled("0600")
    yield* Effect.zipRight(again.stop, meddle({ metadata: { finalizers: null } }))
    yield* Effect.all([removeObject(operator.Backup, "db-log"), edit(logged({ pointInTime: false })), loseStatus])
    yield* world.patch(Backup, newest.metadata, { metadata: { annotations: { [annotations.suspend]: "true" } } })
    yield* after(world.start(Controllers.all, layer))
    expect((yield* backupCalled("0200")).status.log.endTs).toBe((yield* backupCalled("0400")).status.snapshotTs)
    yield* after(world.patch(Backup, newest.metadata, { metadata: { annotations: { [annotations.suspend]: null } } }))
    expect((yield* backupCalled("0200")).status.log.endTs).toBe(newest.status.snapshotTs)
  })

  story("ends where it was last seen if it cannot be removed and is abandoned", logged(), function* ({ world }) {
    yield* Effect.all([backUp("other"), until("01:00")])
    yield* after(meddle({ metadata: { labels: { "cloud.pingcap.com/owner": "another" } } }), removeBackup("log"))
    // Though the log is out of reach, its window starts at a Backup that is still there.
    expect([yield* logging, (yield* policyStatus).recoverable.backupName]).toEqual(["False ForeignResource", "other"])
    yield* after(remove(Cluster, "orders"))
    expect(yield* reason).toBe("ForeignResource")
    yield* after(
      world.patch(Cluster, examples.cluster.metadata, { metadata: { annotations: { [annotations.abandon]: "true" } } }),
    )
    yield* until("02:45")
    expect([yield* current, (yield* backupCalled("other")).status.log.endTime]).toEqual([undefined, at("01:00")])
  })
})
