import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export default ({ provide }) => {
  const dir = mkdtempSync(join(tmpdir(), "infra-operations-"))
  provide("sandboxDir", dir)
  return () => {
    if (process.exitCode) console.error(`The logs of the operations sandbox are in ${join(dir, "logs")}`)
    else rmSync(dir, { recursive: true })
  }
}
