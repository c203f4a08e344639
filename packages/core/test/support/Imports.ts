import { Import, Secret, secretData } from "@infra/core"
import { MemoryPorts, World } from "@infra/core/testing"
import { Effect } from "effect"
import { documentsOf, withSpec } from "./Examples.js"
import { current } from "./Running.js"

const example = documentsOf("data").find(({ kind }) => kind === "Import")

export const { metadata } = example

const exports = { bucket: "shop-exports", prefix: "catalog" }

const files = { "shop.a-schema.sql": "", "shop.a.csv": "1", "shop.b.csv": "22", "shop.c.csv": "333" }

/** Each data file, once. */
export const loadedOnce = { "shop.a.csv": 1, "shop.b.csv": 1, "shop.c.csv": 1 }

export const upload = (folder = exports, all = files) =>
  Effect.map(MemoryPorts.cloudResources, (cloud) => {
    for (const [name, content] of Object.entries(all)) MemoryPorts.putFile(cloud, folder, name, content)
  })

export const applyKeys = (values = { accessKeyId: "customer-id", secretAccessKey: "customer/secret+key" }) =>
  Effect.flatMap(World, (world) => world.apply(Secret, { metadata: { name: "exports" }, data: secretData(values) }))

/** The example, with these fields in its spec and its source. */
const importOf = ({ source, ...spec } = {}, name = metadata.name) => ({
  ...withSpec(example, { ...spec, source: { ...example.spec.source, ...source } }),
  metadata: { name },
})

export const applyImport = (...args) => Effect.flatMap(World, (world) => world.apply(Import, importOf(...args)))

export const importStatus = (name = metadata.name) =>
  Effect.flatMap(World, (world) => Effect.map(world.get(Import, { name }), (found) => found?.status))

/** What has been imported into the quickstart's Cluster, after these changes to Lightning's stand-in. */
export const imports = (changes) => Effect.flatMap(current, (cluster) => MemoryPorts.importsOf(cluster, changes))
