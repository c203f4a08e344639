import { readdirSync, readFileSync } from "node:fs"
import { expect, test } from "vitest"
import { sitesIn, sourcesIn } from "../../core/test/support/DriverCalls.js"
import { operations } from "../../sandbox/src/aws/access/Operations.js"
import { allows, understood } from "../../sandbox/src/storage/AwsPolicy.js"
import { bucketAccess, folderAccess, loanAccess, roleAccess } from "../src/Policies.js"

// The sandbox judges the calls that tests make, with their resources and conditions. This covers those that none makes.

const directory = new URL("../permissions/", import.meta.url)
const textOf = (name) => readFileSync(new URL(`${name}.json`, directory), "utf8")
const sorted = (items) => [...new Set(items)].sort()
const actionsOf = (statements) => sorted(statements.flatMap(({ Action }) => Action))
const granted = (...names) => actionsOf(names.flatMap((name) => understood(textOf(name))))

const sources = sourcesIn(new URL("../src/", import.meta.url))
const sites = sitesIn(sources)

/** The actions that the sandbox demands for a site's calls. */
const needsOf = ({ file, label, methods }) => {
  expect(methods, `the SDK's methods that ${label} calls in ${file}`).not.toEqual([])
  return methods.flatMap((method) => {
    const known = [...operations].filter(([name]) => name.toLowerCase().endsWith(`:${method.toLowerCase()}`))
    expect(known, `${method} in the sandbox's aws/access/Operations.ts`).toHaveLength(1)
    return known[0][1].map(({ action }) => action)
  })
}
const needed = (isMeant) => sorted(sites.filter(isMeant).flatMap(needsOf))

const isRead = (action) => /:(Describe|Get|List)/.test(action)
const isQuota = ({ file }) => file.startsWith("quotas/")
const isPeering = ({ file }) => file.startsWith("peering/")

test("an Account's policies grant the actions that the driver's calls need, and no others", () => {
  expect(granted("read", "write", "peering")).toEqual(needed((site) => !isQuota(site)))
  expect(granted("quotas")).toEqual(needed(isQuota))
})

test("read.json has every read and no write, and only peering needs peering.json", () => {
  expect(granted("read")).toEqual(needed((site) => !isQuota(site)).filter(isRead))
  expect(granted("read", "write")).toEqual(expect.arrayContaining(needed((site) => !isPeering(site) && !isQuota(site))))
})

test("the host's own identity only assumes roles, which is all that the SDK's providers are asked to do", () => {
  expect(
    Object.values(sources)
      .join()
      .match(/\bfrom[A-Z]\w+(?=\(\{)/g),
  ).toEqual(["fromTemporaryCredentials"])
  expect(granted("host")).toEqual(["sts:AssumeRole"])
})

test("a denial is reported under the action that is missing", () => {
  for (const site of sites.filter((each) => needsOf(each).length > 0))
    expect(needsOf(site).map((action) => `"${action.split(":")[1]}"`)).toContain(site.label)
})

const bucket = "infra-shop-backups-0123456789abcdef"
const folder = { bucket, prefix: "db" }

test("an S3-compatible store's keys do what the host and the pods do there", () => {
  const ofHost = needed(({ file }) => ["S3Compatible.ts", "resources/Files.ts"].includes(file))
  const ofPods = actionsOf(loanAccess("aws", { bucket, folders: [{ prefix: "db", writable: true }] }))
  expect(granted("s3-compatible")).toEqual(sorted([...ofHost, ...ofPods]))
})

test("the boundary leaves our identities what they are given, and no way into their own account", () => {
  const given = [
    ...bucketAccess("aws", bucket),
    ...folderAccess("aws", folder),
    ...loanAccess("aws", { bucket, folders: [true, false].map((writable) => ({ prefix: "db", writable })) }),
    ...roleAccess("arn:aws:iam::222222222222:role/exports", "id"),
  ]
  const isWithin = (action, resource, owner = "222222222222") =>
    allows(understood(textOf("boundary")), {
      action,
      resource,
      context: { "aws:principalaccount": "111111111111", "aws:resourceaccount": owner },
    })
  expect(granted("boundary")).toEqual(actionsOf(given))
  for (const { Action, Resource } of given)
    for (const action of [Action].flat()) expect(isWithin(action, [Resource].flat()[0]), action).toBe(true)
  expect(isWithin("sts:AssumeRole", "arn:aws:iam::111111111111:role/admin", "111111111111")).toBe(false)
  expect(isWithin("s3:GetObject", "arn:aws:s3:::payroll/file")).toBe(false)
})

test.each(readdirSync(directory))("%s fits in a managed policy", (file) => {
  const text = textOf(file.replace(/\.json$/, ""))
  const ids = understood(text).map(({ Sid }) => Sid)
  expect(text.replace(/\s/g, "").length).toBeLessThanOrEqual(6144)
  expect(JSON.parse(text).Version).toBe("2012-10-17")
  expect(sorted(ids.filter((id) => /^[A-Za-z0-9]+$/.test(id)))).toEqual(ids.toSorted())
})
