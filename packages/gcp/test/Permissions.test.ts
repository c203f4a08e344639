import { readdirSync, readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { parse } from "yaml"
import { sitesIn, sourcesIn } from "../../core/test/support/DriverCalls.js"
import { methods } from "../../sandbox/src/gcp/access/Methods.js"

// The emulator judges the calls that tests make. This covers those that none makes, by the labels that they have.

const directory = new URL("../permissions/", import.meta.url)
const fileOf = (name) => parse(readFileSync(new URL(`${name}.yaml`, directory), "utf8"))
const sorted = (items) => [...new Set(items)].sort()
const granted = (...names) => sorted(names.flatMap((name) => fileOf(name).includedPermissions))

const sources = sourcesIn(new URL("../src/", import.meta.url))
const everything = Object.values(sources).join()

/** One label for each call of `helper`, made of the part of its arguments that `pattern` matches. */
const fromCalls = (text, helper, pattern, label) =>
  text
    .split(helper)
    .slice(1)
    .map((after) => {
      expect(after.slice(0, 200), `the arguments of ${helper}`).toMatch(pattern)
      return pattern.exec(after)[0].replace(pattern, label)
    })

const pools = sources["resources/IdentityPool.ts"]
const parts = [...sources["resources/LoadBalancer.ts"].matchAll(/\["(?:global|regional)", "(\w+)"/g)].map(
  ([, of]) => of,
)

/** What each label that is not a literal can be, by its file and its source with `$` for each substitution. */
const computed = {
  "resources/Compute.ts `$.get`": () => fromCalls(everything, "Compute.get(", /^\s*session,\s*"(\w+)"/, "$1.get"),
  "resources/Compute.ts `$.$`": () =>
    fromCalls(everything, "Compute.start(", /^\s*session,\s*"(\w+)",\s*"(\w+)"/, "$1.$2"),
  "resources/Compute.ts `$.update`": () =>
    Object.values(sources)
      .filter((text) => text.includes("Compute.patch("))
      .flatMap((text) => [...text.matchAll(/(\w+)\/\$\{name\}`/g)].map(([, of]) => `${of}.update`)),
  "resources/Compute.ts `$.delete`": () => {
    expect(Object.keys(sources).filter((file) => sources[file].includes("Compute.remove("))).toEqual([
      "resources/LoadBalancer.ts",
    ])
    return parts.map((of) => `${of}.delete`)
  },
  "resources/LoadBalancer.ts `$.list`": () => parts.map((of) => `${of}.list`),
  "inventory/Networking.ts `$.list`": () =>
    fromCalls(sources["inventory/Networking.ts"], /\b(?:global|regional)\(/, /^session, "(\w+)"/, "$1.list"),
  "Quotas.ts action": () => sources["Quotas.ts"].match(/(?<=\[")\w+\.get/g),
  "resources/IdentityPool.ts action": () => [
    ...fromCalls(pools, /\b(?:read|start)\((?=session, ")/, /^session, "([\w.]+)"/, "$1"),
    ...fromCalls(pools, /\bupdate\(/, /^.*?, "(\w+)"/, "workloadIdentityPoolProviders.$1"),
  ],
}

const labelsOf = ({ file, label }) => {
  if (label.startsWith('"')) return [JSON.parse(label)]
  const key = `${file} ${label.replace(/\$\{[^}]*\}/g, "$")}`
  expect(Object.keys(computed), "the labels that this test can work out").toContain(key)
  return computed[key]()
}

/** The labels that are not the end of their permission. */
const aliases = { backendServices: "regionBackendServices", operations: "workloadIdentityPools" }

/** The permissions that the emulator demands for the methods that go by a label. */
const needsOf = (label, { file }) => {
  // Resource Manager and Compute both have one.
  if (label === "projects.get") return [`${file === "Quotas.ts" ? "compute" : "resourcemanager"}.projects.get`]
  const ending = label.replace(/^\w+/, (collection) => aliases[collection] ?? collection)
  const known = [...methods.values()].filter(
    ([{ permission }]) => permission.replace(/^.*[./](?=\w+\.\w+$)/, "") === ending,
  )
  expect(known, `${label} in the emulator's access/Methods.ts`).not.toEqual([])
  return known.flat().map(({ permission }) => permission)
}

const sites = sitesIn(sources)
const isQuota = ({ file }) => file === "Quotas.ts"
const needed = (isMeant = (site) => !isQuota(site)) =>
  sorted(sites.filter(isMeant).flatMap((site) => labelsOf(site).flatMap((label) => needsOf(label, site))))

test("an Account's roles grant the permissions that the driver's calls need, and no others", () => {
  expect(granted("read", "read-data", "write", "write-data", "keys", "project-policy")).toEqual(needed())
})

test("the quota exporter's role has what it reads, and what signing in and counting peerings take", () => {
  expect(granted("quotas")).toEqual(
    sorted([...needed(isQuota), "compute.networks.list", "resourcemanager.projects.get"]),
  )
})

test("the read roles have every read and no write", () => {
  expect(granted("read", "read-data")).toEqual(
    needed().filter((permission) => /\.(get|list|getIamPolicy)$/.test(permission)),
  )
})

// Google grants nothing under a condition on an attribute that the resource lacks, as IAM's own and networks do.
test("the roles that take the condition have just what is checked on a bucket, a key ring or what is in them", () => {
  const onProject = ["cloudkms.keyRings.create", "storage.buckets.create", "storage.buckets.list"]
  const isOnData = (permission) => /^(storage|cloudkms)\./.test(permission) && !onProject.includes(permission)
  expect(granted("read-data", "write-data")).toEqual(needed().filter(isOnData))
  expect(granted("read", "write").filter(isOnData)).toEqual([])
})

test("what opens a whole project or makes a credential is in a role of its own", () => {
  const apart = granted("keys", "project-policy", "host")
  expect(apart).toEqual([
    "iam.serviceAccountKeys.create",
    "iam.serviceAccountKeys.delete",
    "iam.serviceAccounts.getAccessToken",
    "resourcemanager.projects.setIamPolicy",
  ])
  expect(
    granted("read", "read-data", "write", "write-data").filter((permission) => apart.includes(permission)),
  ).toEqual([])
})

test("a customer's key needs what its grant reads and writes", () => {
  const isOfGrant = ({ file, label }) =>
    file === "resources/KeyGrant.ts" || (file === "Policies.ts" && label.startsWith('"cryptoKeys.'))
  expect(granted("customer-key")).toEqual(needed(isOfGrant))
})

const roles = readdirSync(directory).flatMap((file) => (file === "condition.yaml" ? [] : file.replace(/\.yaml$/, "")))

test.each(roles)("%s.yaml is within the limits of a custom role", (name) => {
  const { title, description, includedPermissions, ...rest } = fileOf(name)
  expect(rest).toEqual({ stage: "GA" })
  expect(title.length).toBeLessThanOrEqual(100)
  expect(description.length).toBeLessThanOrEqual(256)
  expect(includedPermissions).toEqual(sorted(includedPermissions))
})

test("the condition is within the limit of twelve operators", () => {
  expect(fileOf("condition").expression.match(/&&|\|\|/g).length).toBeLessThanOrEqual(12)
})
