import { afterEach, expect, test } from "vitest"
import * as Quickstart from "./support/Quickstart.js"
import { eventually, example, kubectl, readyOf, sandbox } from "./support/Sandbox.js"

const crash = async () => {
  await sandbox.host.kill()
  await sandbox.host.start()
}

const untilStruck = (calls, action) =>
  eventually(async () =>
    expect(await calls()).toContainEqual(expect.objectContaining({ action, fault: expect.any(String) })),
  )

const applied = async (calls, name) =>
  (await calls()).filter(({ action, status }) => action === name && status >= 200 && status < 300)

afterEach(() => sandbox.cloud.clearFaults())

test("a host that is killed during creation and deletion makes one of everything and leaves nothing", async () => {
  const calls = await Quickstart.callsFromNow()
  // The cloud carries each of these out, and the host dies before it hears so.
  for (const action of ["CreateVpc", "CreateBucket", "DeleteRole", "DeleteVpc"]) {
    await sandbox.cloud.inject({ action, fault: "hang-after" })
  }
  // This one never arrives, which the next host cannot know.
  await sandbox.cloud.inject({ action: "CreateInternetGateway", fault: "hang-before" })

  await kubectl.apply(...Quickstart.everything)
  for (const action of ["CreateVpc", "CreateInternetGateway", "CreateBucket"]) {
    await untilStruck(calls, action)
    await crash()
  }
  await eventually(async () => expect((await kubectl.get("cluster/orders")).status.components).toBeDefined())
  await crash()
  await Quickstart.untilReady("cluster/orders")
  await Quickstart.writeRow()
  await crash()
  await Quickstart.expectRow()
  const ours = (await Quickstart.cloudList()).filter(({ tags }) => tags["cloud.pingcap.com/owner"])
  expect(ours.map(({ type }) => type).sort()).toEqual([
    "bucket",
    "dhcp-options",
    "hosted-zone",
    "internet-gateway",
    "oidc-provider",
    "role",
    "role",
    "vpc",
  ])

  await kubectl.remove(...Quickstart.everything)
  await Quickstart.untilReason("cluster/orders", "Removing")
  await crash()
  for (const action of ["DeleteRole", "DeleteVpc"]) {
    await untilStruck(calls, action)
    await crash()
  }
  await Quickstart.expectNothingLeft()
  for (const action of [
    "CreateVpc",
    "CreateInternetGateway",
    "CreateDhcpOptions",
    "CreateBucket",
    "CreateHostedZone",
  ]) {
    expect(await applied(calls, action), action).toHaveLength(1)
  }
  expect(await applied(calls, "CreateRole")).toHaveLength(2)
})

test("a lost reply makes no second VPC, a denial is named, and a half-built Network can be deleted", async () => {
  const calls = await Quickstart.callsFromNow()
  await sandbox.cloud.inject({ action: "CreateVpc", fault: "lose-reply" })
  await sandbox.cloud.inject({ action: "CreateBucket", fault: "deny", times: 100 })
  await kubectl.apply(example("platform-aws"), example("quickstart"))

  expect((await Quickstart.untilReason("network/shop", "CloudDenied")).message).toContain("s3:CreateBucket")
  await eventually(async () =>
    expect(readyOf(await kubectl.get("cluster/orders")).message).toContain("s3:CreateBucket"),
  )
  await kubectl.remove(...Quickstart.everything)
  await Quickstart.expectNothingLeft()
  expect(await applied(calls, "CreateVpc")).toHaveLength(1)
})
