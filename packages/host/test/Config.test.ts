import { Duration, Either } from "effect"
import { expect, test } from "vitest"
import * as Config from "../src/Config.js"
import * as Flags from "../src/Flags.js"

const clean = "installation: prod\naws:\n  consistencyWindow: 1m30s\nmetrics:\n  bindAddress: :9000\n"

test.each([
  ["as it is", clean],
  ["with CRLF", clean.replaceAll("\n", "\r\n")],
  ["with comments and an empty section", `# ours\n---\n${clean}gardener:\n`],
  ["as JSON", '{"installation": "prod", "aws": {"consistencyWindow": "90s"}, "metrics": {"bindAddress": ":9000"}}'],
])("a config reads the same %s", (_, text) => {
  const { installation, aws, metrics } = Either.getOrThrow(Config.parse(text))
  expect([installation, Duration.toSeconds(aws.consistencyWindow), metrics.bindAddress.port]).toEqual([
    "prod",
    90,
    9000,
  ])
})

test.each([
  ["", /^installation: is missing$/],
  ["- a", /must be a map/],
  ["installation: Prod", /^installation: "Prod" is not a name/],
  [`${clean}installation: again`, /unique.*line 6/],
  [clean.replace("1m30s", "90"), /^aws\.consistencyWindow: 90 is not a duration[^;]*$/],
  [clean.replace(":9000", "9000"), /^metrics\.bindAddress: 9000 is not an address[^;]*$/],
  [`${clean}gardener: {projectName: a}`, /^gardener\.kubeconfigPath: is missing$/],
  ["installation: *nowhere", /nowhere/],
])("the config %j is refused by name", (text, problem) => expect(Config.parse(text).left).toMatch(problem))

test("flags take Go's syntax, and the last repeat wins", () => {
  const args = [
    "-config",
    "a",
    "--config=b=c",
    "--kubeconfig",
    "-k",
    "-metrics-bind-address=[::1]:1",
    "--health-probe-bind-address=0",
  ]
  expect(Either.getOrThrow(Flags.parse(args))).toEqual({
    config: "b=c",
    kubeconfig: "-k",
    "metrics-bind-address": { host: "::1", port: 1 },
    "health-probe-bind-address": "off",
  })
})

test.each([
  [["---config"], "bad flag syntax: ---config"],
  [["--config"], "flag needs an argument: -config"],
  [["--constructor"], "flag provided but not defined: -constructor"],
  [["--metrics-bind-address=:99999"], 'invalid value ":99999" for flag -metrics-bind-address'],
  [["config.yaml"], "unexpected argument: config.yaml"],
])("%j is a usage error", (args, message) => expect(Flags.parse(args).left.message).toContain(message))
