import { readFileSync } from "node:fs"
import { Crd } from "@infra/core"
import { Effect } from "effect"
import { expect, test } from "vitest"
import * as Command from "../src/cli/Command.js"
import { commands } from "../src/cli/Commands.js"
import { command as crds } from "../src/cli/Crds.js"
import { intentOf } from "../src/cli/Dispatch.js"
import * as Flag from "../src/cli/Flag.js"
import { parse } from "../src/cli/manifests/Documents.js"
import { CommandError, print } from "../src/cli/Output.js"
import { command as version } from "../src/cli/Version.js"
import { kinds } from "../src/Kinds.js"
import { call } from "./support/Terminal.js"

const flags = { filename: Flag.files, namespace: Flag.namespace("where"), recursive: Flag.recursive }
const commandOf = (run) => Command.make({ name: "try", usage: "[NAME]", help: [], flags, maxOperands: 1, run })
const echo = commandOf((values, operands) => Effect.as(print({ json: { ...values, operands }, text: [] }), 2))

test.each([
  "-f a -f - -n shop -R x -o json",
  "x --filename=a --filename - --namespace shop --recursive=true --output=json",
  "-Rfa -f- -n other -nshop -ojson -- x",
  "-f=a -f=- -namespace shop -R=true -o=json x",
])("flags are read as kubectl reads them: %s", async (line) => {
  const { code, stdout } = await call(echo, line.split(" "))
  expect(JSON.parse(stdout)).toEqual({ filename: ["a", "-"], namespace: "shop", recursive: true, operands: ["x"] })
  expect(code).toBe(2)
})

test.each([
  ["--namspace a", "unknown flag --namspace; did you mean --namespace?"],
  ["-f", "-f needs a value"],
  ["-n Shop", '--namespace needs the name of a namespace, not "Shop"'],
  ["--recursive=maybe", '--recursive needs true or false, not "maybe"'],
  ["a b", "unexpected argument: b"],
])("%s is a mistake that exits 1, in text and in JSON", async (line, message) => {
  const remedy = "See infra-provider try --help"
  const stderr = `infra-provider try: ${message}\n${remedy}.\n`
  expect(await call(echo, line.split(" "))).toEqual({ code: 1, stdout: "", stderr })
  const stdout = `${JSON.stringify({ error: { message, remedy } })}\n`
  expect(await call(echo, [...line.split(" "), "-o", "json"])).toEqual({ code: 1, stdout, stderr: "" })
})

test("logs stay out of the result, and a bug is an error like any other", async () => {
  const { code, stdout, stderr } = await call(
    commandOf(() => Effect.zipRight(Effect.logWarning("slow"), Effect.die(new Error("oops")))),
    ["-ojson"],
  )
  expect([code, JSON.parse(stdout).error.message, stderr]).toEqual([
    1,
    ...[/oops/, /slow/].map((it) => expect.stringMatching(it)),
  ])
})

test("no control character reaches the terminal, and JSON keeps its meaning", async () => {
  const message = "a\x1b[2Jb\x9b\u202ec\r"
  const failing = commandOf(() => new CommandError({ message }))
  expect((await call(failing, [])).stderr).toBe("infra-provider try: a\\u001b[2Jb\\u009b\\u202ec\\u000d\n")
  const { stdout } = await call(failing, ["-ojson"])
  expect([stdout, JSON.parse(stdout).error.message]).toEqual([expect.stringMatching(/^[ -~]*\n$/), message])
})

test.each([
  ["", { _tag: "Host" }],
  ["-config status --namespace crds", { _tag: "Host", flags: { config: "status", namespace: "crds" } }],
  ["--confg a", { _tag: "Misuse", code: 2 }],
  ["help", { _tag: "Help" }],
  ["help status", { _tag: "Command", args: ["--help"] }],
  ["-n shop status -w", { _tag: "Command", args: ["-n", "shop", "-w"] }],
  ["-f plan validate", { _tag: "Command", args: ["-f", "plan"], load: commands.get("validate").load }],
  ["--config a pln -f b", { _tag: "Misuse", code: 1, message: "unknown command pln; did you mean plan?" }],
  ["--leader-elect false", { _tag: "Misuse", code: 2 }],
  ["--version -o json", { _tag: "Command", args: ["-o", "json"], load: commands.get("version").load }],
  ["valdate -f a", { _tag: "Misuse", code: 1, message: "unknown command valdate; did you mean validate?" }],
])("the arguments '%s' lead where they should", (line, intent) =>
  expect(intentOf(line.split(" ").filter(Boolean))).toMatchObject(intent),
)

test.each([...commands])("%s has help that needs nothing else, and a place in the manual", async (name, { load }) => {
  const { code, stdout } = await call((await load()).command, ["--no-such-flag", "--help"])
  expect([code, stdout]).toEqual([0, expect.stringMatching(`^Usage: infra-provider ${name} [^]*--output`)])
  expect(readFileSync(new URL("../../../docs/cli.md", import.meta.url), "utf8")).toContain(`\`${name}`)
})

test("crds prints the same definitions in both forms", async () => {
  const items = kinds.map(Crd.manifest)
  expect(parse("crds", (await call(crds, [])).stdout).documents.map(({ value }) => value)).toEqual(items)
  expect(JSON.parse((await call(crds, ["-ojson"])).stdout)).toEqual({ apiVersion: "v1", kind: "List", items })
})

test("the version is the package's", async () => {
  const manifest = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"))
  expect((await call(version, [])).stdout).toBe(`infra-provider ${manifest.version}\n`)
})
