import { readFile } from "node:fs/promises"
import type { RequestOptions } from "node:https"
import type { Endpoint } from "./Connection.js"
import type { Access } from "./KubeconfigFile.js"

const pemOf = async (file: string | undefined, data: string | undefined): Promise<string | undefined> => {
  if (file) return readFile(file, "utf8")
  return data ? Buffer.from(data, "base64").toString() : undefined
}

/** Runs credential plugins and makes proxy agents. It costs 40 MB and half a second to load, so nothing else uses it. */
const clientNodeFor = async ({ cluster, user: { exec, "auth-provider": provider } }: Access) => {
  const config = new (await import("@kubernetes/client-node")).KubeConfig()
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name: "only", cluster }],
      users: [{ name: "only", user: { exec, "auth-provider": provider } }],
      contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
      "current-context": "only",
    }),
  )
  return config
}

const authorizationOf = async ({ user }: Access): Promise<string | undefined> => {
  if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`
  const file = user.tokenFile || user["token-file"]
  const token = file ? await readFile(file, "utf8") : user.token
  return token ? `Bearer ${token}` : undefined
}

/** Gives the endpoint as it is at each call: files are read again, and a plugin runs again when its answer expires. */
export const endpointsOf = async (access: Access): Promise<() => Promise<Endpoint>> => {
  const { cluster, user } = access
  const needsHelp = user.exec || user["auth-provider"] || cluster["proxy-url"]
  const helper = needsHelp ? await clientNodeFor(access) : undefined
  return async () => {
    const given: RequestOptions = {}
    await helper?.applyToHTTPSOptions(given)
    const own = { authorization: await authorizationOf(access), "impersonate-user": user.as }
    const headers = [...Object.entries(given.headers ?? {}), ...Object.entries(own)].flatMap(([name, value]) =>
      value ? [[name.toLowerCase(), `${value}`.trim()]] : [],
    )
    return {
      server: new URL(cluster.server),
      headers: Object.fromEntries(headers),
      tls: {
        ca: await pemOf(cluster["certificate-authority"], cluster["certificate-authority-data"]),
        cert: given.cert?.toString() ?? (await pemOf(user["client-certificate"], user["client-certificate-data"])),
        key: given.key?.toString() ?? (await pemOf(user["client-key"], user["client-key-data"])),
        servername: cluster["tls-server-name"] || undefined,
        rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      },
      proxy: cluster["proxy-url"] && typeof given.agent === "object" ? given.agent : undefined,
    }
  }
}
