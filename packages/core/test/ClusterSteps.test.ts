import { annotations, Cluster, ProviderType } from "@infra/core"
import { MemoryPorts } from "@infra/core/testing"
import { Effect, TestClock } from "effect"
import { describe, expect } from "vitest"
import { applyNetwork, examples } from "./support/Examples.js"
import {
  after,
  all,
  applyCluster,
  current,
  database,
  edit,
  inCloud,
  kinds,
  metadata,
  plane,
  pools,
  ready,
  reason,
  sent,
  status,
  steps,
  story,
  tidbCluster,
  tiflash,
} from "./support/Running.js"

// The stand-ins fail any test in which a pod lacks a machine, or steps overlap that must not.

const tikv = (fields) => ({ tikv: { ...examples.cluster.spec.tikv, ...fields } })
const capacities = Effect.map(all(kinds.Claim), (claims) =>
  claims.filter(({ metadata }) => metadata.name.startsWith("tikv")).map(({ status }) => status.capacity.storage),
)
const running = Effect.map(tidbCluster, ({ spec }) => spec)

describe("scaling", () => {
  story("a scale-out waits for a scale-in under way, and the status says so", tikv({ replicas: 6 }), function* () {
    yield* after(database({ slowDrain: true }), edit({ tikv: { replicas: 3 } }))
    yield* after(edit({ tikv: { replicas: 6 } }))
    expect(yield* status).toMatchObject({ phase: "Modifying", step: "ScaleIn", pendingSteps: ["ScaleOut"] })
    expect((yield* ready).message).toMatch(/^ScaleIn: .*db-tikv-3 is Offline.*Held until then: ScaleOut$/)
    expect([(yield* running).tikv.replicas, yield* pools]).toEqual([3, expect.arrayContaining(["tikv 6 m6i.xlarge"])])
    yield* after(database({ slowDrain: false }))
    expect([yield* reason, (yield* running).tikv.replicas, (yield* inCloud("volume")).length]).toEqual(["Ready", 6, 9])
  })

  story("disks grow before a scale-in, and the pool shrinks after it", tikv({ replicas: 5 }), function* () {
    yield* after(database({ slowDrain: true }), edit({ tikv: { replicas: 3, storage: "1900Gi" } }))
    expect([yield* steps, yield* capacities]).toEqual([["GrowVolumes", "ScaleIn"], Array(5).fill("1900Gi")])
    expect(yield* pools).toContain("tikv 5 m6i.xlarge")
    yield* after(database({ slowDrain: false }))
    expect([yield* reason, yield* capacities]).toEqual(["Ready", Array(3).fill("1900Gi")])
    expect(yield* pools).toContain("tikv 3 m6i.xlarge")
  })

  story("a new size moves to the smallest machine that fits, on a pool of its own", {}, function* () {
    yield* edit({ tikv: { cpu: 6 } })
    yield* TestClock.adjust("5 seconds")
    expect([yield* reason, yield* steps]).toEqual(["AwaitingMachines", []])
    expect((yield* pools).filter((pool) => pool.startsWith("tikv"))).toEqual([
      "tikv 3 m6i.2xlarge",
      "tikv 3 m6i.xlarge",
    ])
    yield* after()
    expect(yield* pools).toEqual(["pd 3 m6i.xlarge", "tidb 2 m6i.xlarge", "tikv 3 m6i.2xlarge"])
  })

  story("an edit that is taken back before its machines come leaves none", {}, function* () {
    const before = yield* pools
    yield* Effect.zipRight(edit({ tikv: { replicas: 9, cpu: 8 } }), TestClock.adjust("5 seconds"))
    yield* after(edit({ tikv: { replicas: 3, cpu: 4 } }))
    expect([yield* reason, yield* steps, yield* pools]).toEqual(["Ready", [], before])
  })

  story("a failed store's replacement shows in the status, and goes when the store recovers", {}, function* () {
    yield* after(database({ failedStore: "db-tikv-1" }))
    expect(yield* status).toMatchObject({
      phase: "Normal",
      components: { tikv: { ready: 3, wanted: 4, failed: ["db-tikv-1"] } },
    })
    expect((yield* ready).message).toContain("db-tikv-1 failed, so there are 4 nodes in place of 3")
    yield* after(database({ failedStore: "" }))
    expect([yield* reason, (yield* status).components.tikv]).toEqual(["Ready", { ready: 3, wanted: 3 }])
  })

  story("with a store down, TiKV may be scaled out, but not restarted, and PD is left alone", {}, function* () {
    yield* after(database({ failedStore: "db-tikv-1" }))
    yield* after(edit({ pd: { replicas: 5 }, tikv: { replicas: 4, config: { log: { level: "warn" } } } }))
    expect(yield* running).toMatchObject({ pd: { replicas: 3 }, tikv: { replicas: 4, config: "" } })
    yield* after(database({ failedStore: "" }))
    expect([yield* reason, yield* steps]).toEqual(["Ready", expect.arrayContaining(["ScaleOut", "Reconfigure"])])
  })

  story("a scale-out that waits for a failed store does not hold up larger disks", {}, function* () {
    yield* after(database({ failedStore: "db-tikv-1" }))
    yield* after(edit({ tikv: { replicas: 4 } }))
    yield* after(edit({ tikv: { storage: "400Gi" }, tidb: { memory: "15Gi" } }))
    expect([yield* capacities, (yield* status).pendingSteps]).toEqual([
      expect.arrayContaining(Array(4).fill("400Gi")),
      undefined,
    ])
  })

  story("a count that was edited by hand is put back", {}, function* () {
    yield* after((yield* plane).patch(kinds.TidbCluster, yield* tidbCluster, { spec: { tidb: { replicas: 1 } } }))
    expect([yield* reason, (yield* running).tidb.replicas]).toEqual(["Ready", 2])
  })

  story("TiFlash leaves nothing behind, and can come back smaller", {}, function* () {
    const before = [yield* pools, (yield* inCloud("volume")).length]
    yield* after(edit({ tiflash }))
    expect((yield* status).components.tiflash).toEqual({ ready: 2, wanted: 2 })
    yield* after(edit({ tiflash: null }))
    expect([yield* pools, (yield* inCloud("volume")).length]).toEqual(before)
    expect([(yield* running).tiflash, (yield* all(kinds.StatefulSet)).length]).toEqual([undefined, 3])
    yield* after(edit({ tiflash: { ...tiflash, storage: "10Gi" } }))
    expect(yield* reason).toBe("Ready")
  })
})

describe("what is unsafe is refused with its limit, and nothing is sent", () => {
  const refused = (name, given, spec, limit, arrange = Effect.void) =>
    story(name, given, function* () {
      yield* after(arrange)
      const before = yield* sent
      yield* after(edit({ ...spec, tidb: { replicas: 3, ...spec.tidb } }))
      expect([(yield* status).phase, (yield* ready).message, yield* sent]).toEqual([
        "Failed",
        expect.stringMatching(limit),
        before,
      ])
    })
  const fiveCopies = (world) =>
    Effect.zipRight(
      MemoryPorts.setClusterConfig({ defaults: { settings: { pd: { replication: { "max-replicas": 5 } } } } }),
      applyCluster(tikv({ replicas: 5 }))(world),
    )
  const cannotGrow = (world) =>
    Effect.all([
      applyCluster(tikv({ storageClass: "fixed" }))(world),
      world.patch(ProviderType, examples.type.metadata, { spec: { storageClasses: ["gp3", "fixed"] } }),
    ])

  refused("fewer stores than copies", {}, { tikv: { replicas: 2 } }, /must be from 3/)
  refused(
    "fewer stores than the copies that PD started with",
    fiveCopies,
    { tikv: { replicas: 4 } },
    /at least 5/,
    MemoryPorts.setClusterConfig({ defaults: {} }),
  )
  refused(
    "fewer TiFlash nodes than a table's replicas",
    { tiflash },
    { tiflash: { replicas: 1 } },
    /at least 2.*id 104/,
    database({ tiflashReplicas: 2 }),
  )
  refused(
    "no TiFlash while a table needs it",
    { tiflash },
    { tiflash: null },
    /at least 1/,
    database({ tiflashReplicas: 1 }),
  )
  refused("a smaller volume", {}, { tikv: { storage: "199Gi" } }, /at least 200Gi/)
  refused("a larger volume in a class that cannot grow", cannotGrow, { tikv: { storage: "1Ti" } }, /must stay 200Gi/)
  refused("a downgrade", { version: "v8.5.7" }, { version: "v8.5.5" }, /at least v8.5.7/)
  refused("an even number of PD nodes", {}, { pd: { replicas: 4 } }, /1, 3, 5 or 7/)
  refused("a node that fits no machine", {}, { tidb: { cpu: 64 } }, /must fit one of/)
  refused("a dotted key", {}, { tidb: { config: { "log.level": "info" } } }, /nest it/)
  refused(
    "a setting that is not allowed",
    {},
    { tidb: { config: { security: { "skip-grant-table": true } } } },
    /not among the allowed/,
  )
})

describe("settings", () => {
  story("restart only their component, and lie over the platform's", {}, function* () {
    yield* after(
      MemoryPorts.setClusterConfig({ defaults: { settings: { tidb: { log: { level: "warn", format: "json" } } } } }),
    )
    const before = yield* running
    yield* after(edit({ tidb: { config: { log: { level: "debug" } } } }))
    expect((yield* running).tidb.config).toBe('[log]\nformat = "json"\nlevel = "debug"\n')
    expect({ ...(yield* running), tidb: undefined }).toEqual({ ...before, tidb: undefined })
  })

  story("that stop a node from starting can be taken back", {}, function* () {
    yield* after(database({ poison: "loud" }), edit({ tikv: { config: { log: { level: "loud" } } } }))
    expect([yield* reason, (yield* status).step]).toEqual(["Converging", "Reconfigure"])
    yield* after(edit({ tikv: { config: null } }))
    expect([yield* reason, (yield* running).tikv.config]).toEqual(["Ready", ""])
  })
})

describe("upgrades and restarts", () => {
  // The world begins on Tuesday, 1 January 2030.
  const maintenanceWindow = { days: ["Tuesday"], start: "03:00", duration: "1h" }
  const untilWindow = TestClock.setTime(Date.UTC(2030, 0, 1, 3))

  story("an upgrade waits for convergence", {}, function* () {
    yield* after(database({ failedStore: "db-tikv-0" }))
    yield* after(edit({ version: "v8.5.7" }))
    expect(yield* status).toMatchObject({ version: "v8.5.5", pendingSteps: ["Upgrade"] })
    yield* after(database({ failedStore: "" }))
    expect(yield* status).toMatchObject({ version: "v8.5.7", phase: "Normal" })
  })

  story("an upgrade waits for the window, and other edits do not", { maintenanceWindow }, function* () {
    yield* after(
      MemoryPorts.setClusterConfig({ defaults: {}, versions: { "v8.5.7": { settings: { tidb: { new: 1 } } } } }),
    )
    yield* after(edit({ version: "v8.5.7", tidb: { memory: "15Gi" } }))
    expect([yield* reason, yield* steps, (yield* running).tidb.config]).toEqual(["AwaitingWindow", ["Reconfigure"], ""])
    expect(yield* status).toMatchObject({ phase: "Normal", nextWindow: "2030-01-01T03:00:00Z" })
    yield* Effect.zipRight(untilWindow, TestClock.adjust("1 second"))
    expect(yield* status).toMatchObject({ phase: "Upgrading", version: "v8.5.5" })
    yield* after()
    expect([yield* reason, (yield* status).version, (yield* running).tidb.config]).toEqual([
      "Ready",
      "v8.5.7",
      "new = 1\n",
    ])
  })

  story("a new default of ours waits for the window, and the Cluster stays Ready", { maintenanceWindow }, function* () {
    const before = yield* sent
    yield* after(MemoryPorts.setClusterConfig({ defaults: { images: { tikv: "mirror/tikv" } } }))
    expect([yield* reason, (yield* status).pendingSteps, yield* sent]).toEqual(["Ready", ["Refresh"], before])
    yield* after(edit({ tikv: { replicas: 4 } }))
    expect((yield* running).tikv).toMatchObject({ replicas: 4, baseImage: "pingcap/tikv" })
    yield* after(untilWindow)
    expect([yield* reason, (yield* running).tikv.baseImage]).toEqual(["Ready", "mirror/tikv"])
  })

  const force = (world) =>
    Effect.flatMap(current, ({ metadata }) =>
      world.patch(Cluster, metadata, {
        metadata: { annotations: { [annotations.forceRestart]: `${metadata.generation}` } },
      }),
    )

  story("a version that does not start can be left for a later one, on its owner's word", {}, function* ({ world }) {
    yield* after(world.patch(ProviderType, examples.type.metadata, { spec: { versions: ["v8.5.7", "v8.5.8"] } }))
    yield* after(database({ poison: "tidb:v8.5.7" }), edit({ version: "v8.5.7" }))
    yield* after(edit({ version: "v8.5.8" }))
    expect((yield* ready).message).toContain(`${annotations.forceRestart}=${(yield* current).metadata.generation}`)
    yield* force(world)
    // The stand-in still reports the risk that was accepted.
    expect((yield* Effect.flip(after())).message).toMatch(/^In .*an upgrade began on a cluster that had not converged$/)
    expect([yield* reason, (yield* status).version]).toEqual(["Ready", "v8.5.8"])
  })

  story("that word counts once", {}, function* ({ world }) {
    yield* after(database({ failedStore: "db-tikv-1" }), edit({ tidb: { replicas: 3 } }))
    yield* after(edit({ tikv: { memory: "32Gi" } }))
    yield* after(force(world))
    expect((yield* status).pendingSteps).toBeUndefined()
    yield* after(MemoryPorts.setClusterConfig({ defaults: { images: { pd: "mirror/pd" } } }))
    expect((yield* running).pd.baseImage).toBe("pingcap/pd")
    yield* after(edit({ tikv: { memory: "30Gi" } }))
    expect((yield* status).pendingSteps).toEqual(["Reconfigure", "Refresh"])
  })

  story("a bad default that an edit took along is corrected without the window", { maintenanceWindow }, function* () {
    yield* after(
      database({ poison: "typo" }),
      MemoryPorts.setClusterConfig({ defaults: { images: { tikv: "typo/tikv" } } }),
    )
    yield* after(edit({ tikv: { memory: "15Gi" } }))
    expect(yield* reason).toBe("Converging")
    yield* after(MemoryPorts.setClusterConfig({ defaults: {} }))
    expect(yield* reason).toBe("Ready")
  })

  story("DDL runs again even when the operator forgets that it paused it", {}, function* () {
    yield* after(database({ forgetful: true }), edit({ version: "v8.5.7" }))
    expect([yield* reason, (yield* database()).ddlPaused]).toEqual(["Ready", undefined])
  })

  story("a correction during an upgrade keeps the operator's note", {}, function* () {
    const note = "tidb.pingcap.com/smooth-upgrade-ddl-paused"
    yield* after(database({ poison: "tidb:v8.5.7" }), edit({ version: "v8.5.7" }))
    yield* after(edit({ tidb: { config: { "token-limit": 9 } } }))
    const { metadata, spec } = yield* tidbCluster
    expect([metadata.annotations[note], spec.tidb.config, (yield* status).version]).toEqual([
      "true",
      "token-limit = 9\n",
      "v8.5.5",
    ])
    expect((yield* status).phase).toBe("Upgrading")
  })
})

describe("a paused Cluster", () => {
  story("has no machines, keeps its volumes, and takes edits when it resumes", {}, function* () {
    const volumes = yield* inCloud("volume")
    yield* after(edit({ paused: true }))
    expect([yield* reason, (yield* status).phase, yield* pools, yield* inCloud("volume")]).toEqual([
      "Ready",
      "Paused",
      [],
      volumes,
    ])
    yield* after(edit({ tikv: { cpu: 8, replicas: 4 } }))
    expect([yield* reason, (yield* status).phase, yield* pools]).toEqual(["AwaitingResume", "Paused", []])
    yield* after(edit({ paused: false }))
    expect([yield* reason, yield* steps]).toEqual(["Ready", ["Pause", "Resume", "ScaleOut"]])
  })

  story("can be created so, and deleted so", applyNetwork, function* ({ world }) {
    const cloud = yield* MemoryPorts.cloudResources
    const before = [...cloud.keys()]
    yield* after(applyCluster({ paused: true })(world))
    expect([yield* reason, (yield* status).phase, (yield* database()).password.length]).toEqual(["Ready", "Paused", 32])
    yield* after(world.delete(Cluster, metadata))
    expect([...cloud.keys()]).toEqual(before)
  })
})
