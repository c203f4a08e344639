import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Sandbox } from "@infra/sandbox"

export default async ({ provide }) => {
  const dir = mkdtempSync(join(tmpdir(), "infra-test-"))
  const sandbox = await Sandbox.up({ dir, empty: true })
  provide("sandboxDir", dir)
  return async () => {
    await sandbox.down()
    if (process.exitCode) console.error(`The sandbox's logs are in ${join(dir, "logs")}`)
    else rmSync(dir, { recursive: true })
  }
}
