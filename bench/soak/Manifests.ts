/** What the soak asks for. Every name begins with its cloud's. */

import type { Json } from "@infra/core"
import type { KindName } from "./World.js"

export const clouds = ["aws", "gcp"] as const
export type Cloud = (typeof clouds)[number]

export const cloudOf = (name: string): Cloud => (name.startsWith("aws") ? "aws" : "gcp")

export const namespace = "default"

export interface Operation {
  readonly verb: "create" | "edit" | "delete"
  readonly kind: KindName
  readonly name: string
  /** The object, or a merge patch. */
  readonly body?: Json.JsonObject
}

export const create = (kind: KindName, name: string, spec: Json.JsonObject): Operation => ({
  verb: "create",
  kind,
  name,
  body: { spec },
})

export const edit = (kind: KindName, name: string, spec: Json.JsonObject): Operation => ({
  verb: "edit",
  kind,
  name,
  body: { spec },
})

export const remove = (kind: KindName, name: string): Operation => ({ verb: "delete", kind, name })

export const versions = ["v8.5.5", "v8.5.6", "v8.5.7"] as const

export const gardenerSecret = {
  name: "aws-gardener",
  stringData: { accessKeyID: "SANDBOXSANDBOXSANDBO", secretAccessKey: "sandbox".repeat(6).slice(0, 40) },
}

export const offers = {
  aws: {
    account: "123456789012",
    customer: "222222222222",
    region: { name: "us-west-2", zones: ["us-west-2a", "us-west-2b", "us-west-2c"] },
    machines: ["m6i.xlarge", "m6i.2xlarge"],
    storageClasses: ["gp3", "io2"],
    credentials: { secretRef: { namespace, name: gardenerSecret.name } },
    exports: "s3://soak-exports",
  },
  gcp: {
    account: "sandbox-project",
    customer: "customer-project",
    region: { name: "us-west1", zones: ["us-west1-a", "us-west1-b", "us-west1-c"] },
    machines: ["n2-standard-4", "n2-standard-8"],
    storageClasses: ["pd-balanced", "pd-ssd"],
    credentials: { credentialsBindingName: "gcp-sandbox" },
    exports: "gs://soak-exports",
  },
} as const

/** An Account, a ProviderType and a Provider, all of this name. */
export const platform = (name: string): ReadonlyArray<Operation> => {
  const cloud = cloudOf(name)
  const { account, region, machines, storageClasses, credentials } = offers[cloud]
  const machineTypes = machines.map((name, index) => ({ name, cpu: 4 << index, memory: `${16 << index}Gi` }))
  const offer = { regions: [region], machineTypes, storageClasses: [storageClasses[0]], versions }
  const gardener = { cloudProfile: cloud, kubernetesVersion: "1.33", ...credentials }
  return [
    create("Account", name, { cloud, id: account }),
    create("ProviderType", name, { cloud, dataPlane: "gardener", ...offer }),
    create("Provider", name, { type: name, account: name, allowedNamespaces: {}, gardener }),
  ]
}

/** The name of the platform, Network and Cluster that a cloud keeps throughout, so that jobs always have a target. */
export const mainOf = (cloud: Cloud): string => `${cloud}-main`

export const isMain = (name: string): boolean => name === mainOf(cloudOf(name))

export const network = (name: string, provider: string): Operation =>
  create("Network", name, {
    provider,
    project: "soak",
    region: offers[cloudOf(name)].region.name,
    cidr: isMain(name) ? "10.20.0.0/16" : "10.21.0.0/16",
  })

export const node = { cpu: 4, memory: "16Gi" } as const

export const cluster = (name: string, network: string, more: Json.JsonObject = {}): Operation =>
  create("Cluster", name, {
    network,
    version: versions[0],
    pd: { replicas: 1 },
    tidb: { ...node, replicas: 1 },
    tikv: { ...node, replicas: 3, storage: "100Gi" },
    ...more,
  })

/** Retained files would keep the bucket, as they should, and so leave something. */
export const backup = (name: string, clusterName: string): Operation =>
  create("Backup", name, { clusterName, deletionPolicy: "Delete" })

export const exportsSecretOf = (cloud: Cloud): string => `${cloud}-exports`

export const sourceOf = (name: string): string => `${offers[cloudOf(name)].exports}/${name}/`

export const dataImport = (name: string, clusterName: string, mode: "Logical" | "Physical"): Operation =>
  create("Import", name, {
    clusterName,
    mode,
    source: { uri: sourceOf(name), format: "CSV", credentialsSecretRef: { name: exportsSecretOf(cloudOf(name)) } },
  })

export const rowsPerImport = 50

export const databaseOf = (importName: string): string => importName.replaceAll("-", "_")

/** Each Import has a database of its own. Its table has no key, so that rows which are loaded twice are there twice. */
export const filesOf = (importName: string): Readonly<Record<string, string>> => {
  const database = databaseOf(importName)
  return {
    [`${database}-schema-create.sql`]: `CREATE DATABASE ${database};\n`,
    [`${database}.items-schema.sql`]: "CREATE TABLE items (n INT);\n",
    [`${database}.items.0.csv`]: `n\n${Array.from({ length: rowsPerImport }, (_, n) => `${n}\n`).join("")}`,
  }
}

/** TiCDC refuses the imported tables, which have no key. */
export const changefeed = {
  name: "out",
  filter: ["app.*"],
  sink: { uri: "kafka://broker.example:9092/soak?protocol=canal-json" },
} as const

export const ticdc = (
  name: string,
  network: string,
  clusterName: string,
  feed: Json.JsonObject = changefeed,
): Operation => create("TiCDC", name, { network, clusterName, replicas: 1, changefeeds: [feed] })
