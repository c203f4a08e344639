/** Data going into and out of a Cluster, as steps of the lives that lifecycle.test.ts has already paid for. */

import { readFileSync } from "node:fs"
import { join } from "node:path"
import { parquetWriteBuffer } from "hyparquet-writer"
import { expect, test } from "vitest"
import * as Monitoring from "./Monitoring.js"
import * as Quickstart from "./Quickstart.js"
import * as Rows from "./Rows.js"
import { documentsOf, eventually, example, kubectl, readyOf, sandbox } from "./Sandbox.js"

const step = test.sequential

const ours = (kind, name, spec) => ({ apiVersion: "cloud.pingcap.com/v1", kind, metadata: { name }, spec })
const secret = (name, stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData })

const copy = documentsOf("data").find(({ kind }) => kind === "Cluster")

/** Gives the job as soon as it has ended, however that was. */
export const untilEnded = async (object, phase = "Succeeded") => {
  const job = await eventually(async () => {
    const found = await kubectl.get(object)
    expect(found.status?.completedAt, `${object}: ${readyOf(found)?.message}`).toBeDefined()
    expect(found.status.phase).toMatch(/Succeeded|Failed/)
    return found
  })
  expect(job.status.phase, `${object}: ${readyOf(job).message}`).toBe(phase)
  return job
}

export const untilGone = (object) =>
  eventually(async () => {
    const found = await kubectl.get(object)
    expect(found, `${object}: ${readyOf(found)?.message}`).toBeNull()
  })

const untilFeed = (state) =>
  eventually(async () =>
    expect((await kubectl.get("ticdc/orders")).status.changefeeds).toMatchObject([{ name: "to-copy", state }]),
  )

/** The quickstart's Cluster is what `examples/data.yaml` builds on. */
export const theExample = (life) => {
  const { on, database } = life
  const [changefeed] = documentsOf("data").at(-1).spec.changefeeds
  const editFeed = (change) => kubectl.patch("ticdc/orders", { spec: { changefeeds: [{ ...changefeed, ...change }] } })

  step("all of examples/data.yaml at once converges", async () => {
    await kubectl.apply(example("data"))
    for (const job of ["backup/before-sale", "import/catalog", "restore/orders-copy"]) await untilEnded(job)
    await untilFeed("Running")
    for (const object of ["ticdc/orders", "cluster/orders-copy", life.cluster]) await Quickstart.untilReady(object)
    await Quickstart.databaseOf("orders-copy").expectRow()
    expect(await database.sql(["SELECT name FROM shop.products WHERE notes IS NULL"])).toEqual([
      { name: "Thé vert 緑茶" },
    ])
    const metrics = await (await fetch(`${sandbox.env.INFRA_METRICS_URL}/metrics`)).text()
    expect(metrics).toMatch(/^\w*changefeed\w*\{.*"to-copy"/m)
    Monitoring.expectAnsweredBy(metrics)
  })

  step("a changefeed is paused, edited and resumed, and rules out a physical import until it is removed", async () => {
    await editFeed({ paused: true })
    await untilFeed("Paused")
    await editFeed({ filter: ["shop.orders"] })
    await Quickstart.untilReady("ticdc/orders")
    await untilFeed("Running")
    const { data } = await life.read("secret/db-sandbox-changefeeds")
    expect(JSON.parse(Buffer.from(Object.values<string>(data)[0], "base64").toString())).toMatchObject([
      { id: "to-copy", state: "normal", config: { filter: { rules: ["shop.orders"] } } },
    ])

    const { spec } = documentsOf("data").find(({ kind }) => kind === "Import")
    await database.sql(["DROP TABLE shop.products"])
    await kubectl.apply(ours("Import", "physical", { ...spec, mode: "Physical" }))
    expect((await Quickstart.untilReason("import/physical", "RuledOut")).message).toContain("to-copy")
    await kubectl.patch("ticdc/orders", { spec: { changefeeds: [] } })
    await untilEnded("import/physical")
    expect(await database.sql(["SELECT COUNT(*) AS n FROM shop.products"])).toEqual([{ n: 3 }])
  })

  step("deleting the example takes the Backup's files, as its policy says", async () => {
    const { location } = (await kubectl.get("backup/before-sale")).status
    expect(await on.filesIn(location)).toContain(`${location.prefix}/backupmeta`)
    await kubectl.remove(example("data"), ours("Import", "physical", {}))
    for (const { kind, metadata } of documentsOf("data")) await untilGone(`${kind.toLowerCase()}/${metadata.name}`)
    expect(await on.filesIn(location)).toEqual([])
  })
}

export const imports = ({ name, on, clusterName, database }) => {
  step("a CSV is imported exactly, and bad credentials fail with the store's error and no secret", async () => {
    const uri = `${on.exports}/people/`
    const credentials = await sandbox.cloud.provide(uri, Rows.csv.files)
    const [good, bad] = [`people-${name}`, `denied-${name}`]
    const importOf = (name) =>
      ours("Import", name, {
        clusterName,
        source: { uri, format: "CSV", csv: Rows.csv.options, credentialsSecretRef: { name } },
      })
    const objects = [secret(good, credentials), secret(bad, on.spoil(credentials)), importOf(good), importOf(bad)]
    await kubectl.apply(...objects)
    await untilEnded(`import/${good}`)
    expect(await database.sql([Rows.csv.query])).toEqual(Rows.csv.rows)
    const failed = await untilEnded(`import/${bad}`, "Failed")
    expect(readyOf(failed).message).toMatch(on.refusal)
    const log = readFileSync(join(sandbox.dir, "logs", "host.log"), "utf8")
    expect(JSON.stringify([failed.status, await kubectl.list("events"), log])).not.toContain("not-the-secret-key")
    await kubectl.remove(...objects)
  })
}

export const otherFormats = (life) => {
  const { on, clusterName, database } = life
  const begin = async (name, format, files) => {
    const uri = `${on.exports}/${name}/`
    const table = { [`crm.${name}-schema.sql`]: `CREATE TABLE ${name} (id BIGINT PRIMARY KEY, name TEXT);\n` }
    const objects = [
      secret(name, await sandbox.cloud.provide(uri, { ...table, ...files })),
      ours("Import", name, { clusterName, source: { uri, format, credentialsSecretRef: { name } } }),
    ]
    await kubectl.apply(...objects)
    return objects
  }

  step("Parquet files and an Aurora snapshot are imported", async () => {
    const file = Buffer.from(parquetWriteBuffer({ columnData: Rows.columns }))
    const objects = [
      ...(await begin("wide", "Parquet", { "crm.wide.parquet": file })),
      ...(await begin("aurora", "AuroraSnapshot", { "export/crm/crm.aurora/1/part-00000-a-c000.gz.parquet": file })),
    ]
    for (const name of ["wide", "aurora"]) {
      await untilEnded(`import/${name}`)
      expect(await database.sql([`SELECT id, name FROM crm.${name} ORDER BY id`])).toEqual([
        { id: 1, name: "Zoë" },
        { id: 2, name: null },
      ])
    }
    await kubectl.remove(...objects)
  })

  step("an import of SQL that is interrupted halfway and exits 0 goes on from its checkpoint", async () => {
    const inserts = Array.from({ length: 400 }, (_, id) => `INSERT INTO dumped VALUES (${id}, 'a;b');\n`).join("")
    const objects = await begin("dumped", "SQL", { "crm.dumped.sql": inserts, "sandbox-hold": "" })
    const count = async () => (await database.sql(["SELECT COUNT(*) AS n FROM crm.dumped"]))[0].n
    await eventually(async () => expect(await count()).toBeGreaterThan(0))
    const pods = await life.dataPlane("get", "pods", "-l", "job-name", ...life.inNamespace, "-o", "name")
    await life.dataPlane("annotate", pods.trim(), "sandbox.infra/signal=TERM", ...life.inNamespace)
    await eventually(async () =>
      expect((await kubectl.get("import/dumped")).status).toMatchObject({ phase: "Running", attempts: 2 }),
    )
    expect(await count()).toBeLessThan(400)
    await on.removeFile(new URL(on.exports).host, "dumped/sandbox-hold")
    await untilEnded("import/dumped")
    expect(await count()).toBe(400)
    await kubectl.remove(...objects)
  })
}

/** It must come before any log, which such a Backup would keep as well. */
export const retainedFiles = ({ name, on, clusterName }) => {
  step("a Backup that retains its files leaves them when it is deleted", async () => {
    await kubectl.apply(ours("Backup", `kept-${name}`, { clusterName }))
    const { location } = (await untilEnded(`backup/kept-${name}`)).status
    await kubectl("delete", `backup/kept-${name}`)
    const files = await on.filesIn(location)
    expect(files).toContain(`${location.prefix}/backupmeta`)
    // They would keep the bucket from going with its Network.
    for (const file of files) await on.removeFile(location.bucket, file)
  })
}

export const ownStore = ({ clusterName, database }) => {
  step("it is backed up to the tenant's own store, and restored beside data that the Restore allows", async () => {
    const objects = [
      ours("Backup", "in-lab", { clusterName, deletionPolicy: "Delete" }),
      ours("Restore", "in-lab", { clusterName, backupName: "in-lab", allowExistingData: true }),
    ]
    await kubectl.apply(objects[0])
    await untilEnded("backup/in-lab")
    await database.sql(["RENAME TABLE shop.orders TO shop.old"])
    await kubectl.apply(objects[1])
    await untilEnded("restore/in-lab")
    await database.expectRow()
    await kubectl.remove(...objects)
    await untilGone("backup/in-lab")
  })
}

/** It ends the life's Cluster, and leaves a new one, its Restores and a Backup. */
export const lossAndRestore = (life) => {
  const { name, on, database } = life
  const heir = `heir-${name}`
  const restored = Quickstart.databaseOf(heir)
  const restoreOf = (name, spec) =>
    ours("Restore", name, { clusterName: heir, backupName: backup.metadata.name, ...spec })
  let backup
  let checksums
  let window

  step("a schedule takes a Backup, and its log opens a window", async () => {
    await database.sql(Rows.awkward)
    checksums = await Rows.checksumsOf(database)
    await kubectl.patch(life.cluster, { spec: { backup: { schedule: "0 2 1 1 *", pointInTime: true } } })
    window = await eventually(async () => {
      const { status } = await life.current()
      expect(status.backup?.recoverable, JSON.stringify([status.backup, status.conditions])).toBeDefined()
      return status.backup.recoverable
    })
    backup = await untilEnded(`backup/${window.backupName}`)
    expect(backup.status).toMatchObject({ version: life.status.version, sizeBytes: expect.any(Number) })
    const own = await life.dataPlane("get", "backups.pingcap.com", ...life.inNamespace, "-o", "name")
    expect(own.trim().split("\n"), "only the log's is left").toHaveLength(1)
    // The stand-in's timestamps are odd, and no number of that size is.
    expect(BigInt(backup.status.snapshotTs) % 2n).toBe(1n)
  })

  step(
    "it is deleted although consumers are still connected, and a new Cluster gets its rows and accounts",
    async () => {
      await kubectl("delete", life.cluster, "--wait=false")
      await untilGone(life.cluster)
      await kubectl.apply(ours("Cluster", heir, { ...copy.spec, network: on.network.metadata.name }))
      const { status } = await Quickstart.untilReady(`cluster/${heir}`)
      const hold = (mark) =>
        life.dataPlane("annotate", "tidbcluster/db", `sandbox.infra/hold-br${mark}`, "-n", status.dataPlaneNamespace)
      const isLent = () => on.isLent(backup.status.location, status.storageAccess.identity)

      await hold("=true")
      await kubectl.apply(restoreOf(heir, {}))
      await eventually(async () => expect(await isLent()).toBe(true))
      await hold("-")
      await untilEnded(`restore/${heir}`)
      expect(await isLent()).toBe(false)
      expect(await Rows.checksumsOf(restored)).toEqual(checksums)
      const reader = { username: "reader", password: "reads" }
      expect(await restored.sql(["SELECT COUNT(*) AS n FROM `kinds 種`.a"], reader)).toEqual([{ n: 2 }])
    },
  )

  step("a restore onto data is refused, and one to a point in the window is not", async () => {
    await kubectl.apply(restoreOf(`${heir}-again`, {}))
    expect(readyOf(await untilEnded(`restore/${heir}-again`, "Failed")).message).toContain("allowExistingData")
    await restored.sql(["DROP DATABASE shop", "DROP DATABASE crm", "DROP DATABASE `kinds 種`"])
    await kubectl.apply(restoreOf(`${heir}-point`, { pointInTime: window.until }))
    const { restoredTime } = (await untilEnded(`restore/${heir}-point`)).status
    expect(Date.parse(restoredTime)).toBe(Date.parse(window.until))
    expect(await Rows.checksumsOf(restored)).toEqual(checksums)
  })
}
