import { expect, test } from "vitest"
import { command } from "../../../host/src/cli/gateway/Command.js"
import { flags } from "../../../host/src/cli/gateway/Flags.js"
import { call } from "../../../host/test/support/Terminal.js"

const required =
  "--pool=a --manager=127.0.0.1:1 --credentials-dir=a --cert-dir=a --backend-server-name=a --metrics-port=0"

test.each([
  ["--mysql-port=0", "--pool is required"],
  [required, "--mysql-port or --http-port is required"],
  [`${required} --http-port=65536`, "--http-port needs a port"],
  [`${required} --manager=manager`, "--manager needs HOST:PORT"],
  [`${required} --drain-timeout=60`, "--drain-timeout needs a duration"],
])("infra-provider gateway %s does not start", async (line, problem) =>
  expect(await call(command, line.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining(problem) }),
)

test("a drain timeout may have several units", () =>
  expect(flags["drain-timeout"].read(["1m30s5ms"])).toMatchObject({ right: 90_005 }))
