import { once } from "node:events"
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { ConfigProvider, Effect } from "effect"
import { expect, onTestFinished, test } from "vitest"
import { stringify } from "yaml"
import { Kube, Kubeconfig } from "../src/kube/index.js"

const server = "https://127.0.0.1:1"
const base64 = (text) => Buffer.from(text).toString("base64")

const configOf = ({ name = "main", cluster = {}, user = {}, context = {} } = {}) => ({
  clusters: [{ name, cluster: { server, ...cluster } }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: name, user: name, ...context } }],
  "current-context": name,
})

/** Writes the files into a new folder, and gives the path of each. */
const store = (files) => {
  const folder = mkdtempSync(path.join(tmpdir(), "kubeconfig-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return Object.entries(files).map(([name, content]) => {
    const file = path.join(folder, name)
    mkdirSync(path.dirname(file), { recursive: true })
    writeFileSync(file, typeof content === "string" ? content : stringify(content))
    return file
  })
}

const select = (options, variables = {}) =>
  Kubeconfig.select(options).pipe(
    Effect.flatMap(({ connection, namespace }) => Effect.map(connection.endpoint, (at) => ({ ...at, namespace }))),
    Effect.withConfigProvider(ConfigProvider.fromJson(variables)),
  )
const load = (config, beside = {}) => Effect.runPromise(select({ file: store({ config, ...beside })[0] }))
const refusalOf = async (effect) => (await Effect.runPromise(Effect.flip(effect))).message

test.each([
  [{ token: "secret" }, { authorization: "Bearer secret" }],
  [{ token: 12345 }, { authorization: "Bearer 12345" }],
  [{ token: "old", tokenFile: "keys/token" }, { authorization: "Bearer from-file" }],
  [{ username: "ann", password: "pw" }, { authorization: `Basic ${base64("ann:pw")}` }],
  [
    { token: "secret", as: "bob" },
    { authorization: "Bearer secret", "impersonate-user": "bob" },
  ],
  [null, {}],
])("the user %j sends %j", async (user, headers) => {
  expect((await load(configOf({ user }), { "keys/token": "from-file\n" })).headers).toEqual(headers)
})

test("certificates come inline, or from files beside the kubeconfig", async () => {
  const cluster = { "certificate-authority": "ca.pem", "tls-server-name": "inner" }
  const user = { "client-certificate-data": base64("CERT"), "client-key": "keys/own.pem" }
  const { tls } = await load(configOf({ cluster, user }), { "ca.pem": "CA", "keys/own.pem": "KEY" })
  expect(tls).toEqual({ ca: "CA", cert: "CERT", key: "KEY", servername: "inner", rejectUnauthorized: true })
})

test("a server goes unverified only when the kubeconfig says so", async () => {
  const { tls } = await load(configOf({ cluster: { "insecure-skip-tls-verify": true } }))
  expect(tls.rejectUnauthorized).toBe(false)
})

test("a plugin's certificate is used", async () => {
  const status = { clientCertificateData: "CERT", clientKeyData: "KEY" }
  const exec = { command: process.execPath, args: ["-p", `'${JSON.stringify({ status })}'`] }
  expect((await load(configOf({ user: { exec } }))).tls).toMatchObject({ cert: "CERT", key: "KEY" })
})

test("requests go through the proxy that is named", async () => {
  const targets = []
  const proxy = createServer().on("connect", ({ url }, socket) => {
    targets.push(url)
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")
  })
  await once(proxy.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void proxy.close())
  const [file] = store({ config: configOf({ cluster: { "proxy-url": `http://127.0.0.1:${proxy.address().port}` } }) })
  const client = Effect.flatMap(Kubeconfig.load(file), (connection) => Kube.connect(connection, { fieldManager: "t" }))
  await refusalOf(Effect.scoped(Effect.flatMap(client, ({ api }) => api.version)))
  expect(new Set(targets)).toEqual(new Set(["127.0.0.1:1"]))
})

test("of the files in KUBECONFIG, the first to define something wins", async () => {
  const files = store({
    first: { clusters: null, users: [{ name: "main", user: { token: "first" } }], "current-context": "" },
    second: configOf({ user: { token: "second" }, context: { namespace: "shop" } }),
    third: configOf({ name: "other", user: { token: "third" } }),
  })
  const variables = { KUBECONFIG: [...files, `${files[0]}-missing`].join(path.delimiter) }
  const chosen = async (context) => {
    const { headers, namespace } = await Effect.runPromise(select({ context }, variables))
    return [headers.authorization, namespace]
  }
  expect(await chosen(undefined)).toEqual(["Bearer first", "shop"])
  expect(await chosen("other")).toEqual(["Bearer third", "default"])
  expect(await refusalOf(select({ context: "othre" }, variables))).toMatch(/no context othre.*other/)
})

test.each([
  ["token: [hunter2", /not valid YAML \(line 1\)/],
  ["hunter2", /not a kubeconfig/],
  [configOf({ user: { token: ["hunter2"] } }), /users\.0\.user\.token has the wrong type/],
  [{ clusters: [{ name: "main", cluster: { token: "hunter2" } }] }, /clusters\.0\.cluster\.server is missing/],
  [{ ...configOf({ user: { token: "hunter2" } }), "current-context": "gone" }, /names no cluster/],
  [configOf({ user: { token: "hunter2", "client-key": "absent.pem" } }), /absent\.pem/],
])("%j is refused without being quoted", async (config, reason) => {
  const message = await refusalOf(select({ file: store({ config })[0] }))
  expect(message).toMatch(reason)
  expect(message).not.toContain("hunter2")
})

test.each([
  [{ user: { exec: { command: "true" } } }, /credential plugin/],
  [{ user: { "auth-provider": { name: "oidc" } } }, /credential plugin/],
  ...["tokenFile", "token-file", "client-key", "client-certificate"].map((key) => [{ user: { [key]: "x" } }, /a file/]),
  [{ cluster: { "certificate-authority": "x" } }, /a file/],
])("an issued kubeconfig may not have %j", async (parts, reason) => {
  expect(await refusalOf(Kubeconfig.inline(stringify(configOf(parts))))).toMatch(reason)
})
