import { X509Certificate } from "node:crypto"
import { Controllers, Secret, secretValue } from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { Clock, Effect, Schema, TestClock } from "effect"
import { describe, expect, it } from "vitest"
import { OwnSecret } from "../src/controllers/cluster/Kinds.js"
import {
  after,
  all,
  connection,
  database,
  edit,
  named,
  plane,
  reason,
  status,
  steps,
  story,
  tidbCluster,
} from "./support/Running.js"

/** Time passes with no process running, which saves years of drift checks. */
const leap = (program, duration) =>
  Effect.gen(function* () {
    yield* Effect.zipRight(program.stop, TestClock.adjust(duration))
    Object.assign(program, yield* (yield* World).start(Controllers.all, MemoryPorts.layer))
    yield* after()
  })

describe("root's password", () => {
  story("is replaced for each revision, and the connection Secret follows", {}, function* () {
    const first = yield* connection("password")
    yield* after(edit({ passwordRevision: 1 }))
    expect(yield* connection("password")).not.toBe(first)
    expect([(yield* database()).password, (yield* status).passwordRevision]).toEqual([yield* connection("password"), 1])
  })

  story("waits while the Cluster is paused, but not for a scale-in", { paused: true }, function* () {
    yield* after(edit({ passwordRevision: 1 }))
    expect([yield* reason, (yield* status).passwordRevision]).toEqual(["RotatingPassword", 0])
    yield* after(edit({ paused: false, tikv: { replicas: 4 } }))
    yield* after(database({ slowDrain: true }), edit({ tikv: { replicas: 3 } }))
    yield* after(edit({ passwordRevision: 2 }))
    expect(yield* status).toMatchObject({ step: "ScaleIn", passwordRevision: 2 })
  })

  story("that its owner changed is reported, and the request can be taken back", {}, function* () {
    const first = yield* connection("password")
    yield* after(database({ password: "their own" }), edit({ passwordRevision: 1 }))
    expect([yield* reason, yield* connection("password")]).toEqual(["PasswordRejected", first])
    yield* after(edit({ passwordRevision: null }))
    expect([yield* reason, (yield* database()).password]).toEqual(["Ready", "their own"])
  })
})

describe("certificates", () => {
  const pems = (text) => text.match(/-----BEGIN.+?END CERTIFICATE-----/gs).map((pem) => new X509Certificate(pem))
  const leaves = Effect.map(all(Secret), (secrets) =>
    secrets
      .filter(({ metadata }) => metadata.name.endsWith("-secret"))
      .map((secret) => ({
        leaf: pems(secretValue(secret, "tls.crt"))[0],
        trusted: pems(secretValue(secret, "ca.crt")),
      })),
  )
  const vouches = (authorities, leaf) =>
    authorities.some((authority) => leaf.checkIssued(authority) && leaf.verify(authority.publicKey))
  /** Every component accepts every other, and no certificate is near its end. */
  const expectSound = Effect.gen(function* () {
    const [found, now] = [yield* leaves, yield* Clock.currentTimeMillis]
    expect(found).toHaveLength(6)
    for (const { leaf } of found) {
      expect(found.every(({ trusted }) => vouches(trusted, leaf))).toBe(true)
      expect(Date.parse(leaf.validTo) - now).toBeGreaterThan(100 * 86_400_000)
    }
  })
  const revisions = Effect.map(tidbCluster, ({ spec }) =>
    ["pd", "tikv", "tidb"].map((name) => spec[name].env.at(-1).value),
  )
  const restartedBy = (effect) =>
    Effect.gen(function* () {
      const before = yield* revisions
      yield* effect
      return (yield* revisions).map((revision, i) => revision !== before[i])
    })

  story("name what peers and clients dial", {}, function* () {
    const { dataPlaneNamespace, endpoints } = yield* status
    const of = (name) => Effect.map(named(Secret, name), (secret) => pems(secretValue(secret, "tls.crt"))[0])
    const tikv = yield* of("db-tikv-cluster-secret")
    expect(tikv.checkHost(`db-tikv-2.db-tikv-peer.${dataPlaneNamespace}.svc`)).toBeDefined()
    expect([tikv.checkIP("127.0.0.1"), tikv.keyUsage.length]).toEqual(["127.0.0.1", 2])
    expect((yield* of("db-tidb-server-secret")).checkHost(endpoints.private.dnsName)).toBeDefined()
    yield* expectSound
  })

  story("are renewed before they expire, which restarts only TiDB", {}, function* ({ program }) {
    expect(yield* restartedBy(leap(program, "250 days"))).toEqual([false, false, true])
    yield* expectSound
  })

  const maintenanceWindow = { days: ["Monday"], start: "12:00", duration: "30m" }
  story(
    "are loaded in the window, or at once when time is running out",
    { maintenanceWindow },
    function* ({ program }) {
      yield* leap(program, "250 days")
      expect([yield* reason, yield* steps, (yield* status).pendingSteps]).toEqual(["Ready", [], ["Refresh"]])
      yield* leap(program, "90 days")
      expect([yield* reason, yield* steps]).toEqual(["Ready", ["Refresh"]])
    },
  )

  story("a renewed CA goes on working for clients that have the old one", {}, function* ({ program }) {
    const old = yield* connection("ca.crt")
    expect(yield* restartedBy(leap(program, "2600 days"))).toEqual([true, true, true])
    yield* expectSound
    expect(Date.parse(pems(yield* connection("ca.crt"))[0].validTo)).toBeGreaterThan(Date.UTC(2047, 0))
    expect((yield* leaves).every(({ leaf }) => vouches(pems(old), leaf))).toBe(true)
  })

  story("a lost CA's successor is trusted everywhere before it signs anything", {}, function* ({ program }) {
    const old = pems(yield* connection("ca.crt"))
    const lose = (yield* plane).delete(Secret, yield* named(Secret, "db-ca"))
    expect(yield* restartedBy(after(lose))).toEqual([true, true, true])
    expect((yield* leaves).every(({ leaf, trusted }) => vouches(old, leaf) && trusted.length === 2)).toBe(true)
    yield* leap(program, "250 days")
    yield* expectSound
    expect((yield* leaves).some(({ leaf, trusted }) => vouches(old, leaf) || trusted.length > 1)).toBe(false)
  })
})

it("the cache keeps no key pair that only pods read, and still tells a missing one", () => {
  const data = { "tls.crt": "Y2VydA==", "tls.key": "", "ca.crt": "Y2E=" }
  const kept = (name) => Schema.decodeUnknownSync(OwnSecret.schema)({ metadata: { name }, data }).data
  expect(kept("db-tikv-cluster-secret")).toEqual({ ...data, "tls.crt": "not kept" })
  expect(["db-ca", "db-cluster-client-secret"].map(kept)).toEqual([data, data])
})
