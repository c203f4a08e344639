import { existsSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { isIPv6 } from "node:net"
import { homedir } from "node:os"
import * as path from "node:path"
import { Clock, Config, Effect } from "effect"
import { type Connection, type Endpoint, renewing } from "./Connection.js"
import { endpointsOf } from "./Credentials.js"
import { KubeconfigError, messageOf, Unreachable } from "./Errors.js"
import { type Access, accessOf, namesFile, parse } from "./KubeconfigFile.js"

const readFiles = async (files: ReadonlyArray<string>, context: string | undefined): Promise<Access> => {
  const read = async (file: string) => parse(await readFile(file, "utf8"), path.dirname(path.resolve(file)))
  return accessOf(await Promise.all(files.map(read)), context)
}

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

const inCluster = async (host: string, port: string): Promise<Access> => ({
  cluster: {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    "certificate-authority": `${serviceAccount}/ca.crt`,
  },
  user: { tokenFile: `${serviceAccount}/token` },
  namespace: await readFile(`${serviceAccount}/namespace`, "utf8").catch(() => undefined),
})

const attempt = <A>(source: string, run: () => Promise<A>): Effect.Effect<A, KubeconfigError> =>
  Effect.tryPromise({
    try: run,
    catch: (error) => new KubeconfigError({ message: `cannot use ${source}: ${messageOf(error).trim()}` }),
  }).pipe(
    Effect.timeoutFail({
      duration: "30 seconds",
      onTimeout: () => new KubeconfigError({ message: `cannot use ${source}: its credential plugin did not answer` }),
    }),
  )

/** Token and certificate files rotate, so they are read again about this often. */
const rereadMillis = 60_000

/** What a context of a kubeconfig stands for. */
export interface Selected {
  readonly connection: Connection
  /** The context's own, or in a pod the pod's, or else `default`. */
  readonly namespace: string
}

const connect = (source: string, read: () => Promise<Access>): Effect.Effect<Selected, KubeconfigError> =>
  Effect.gen(function* () {
    const access = yield* attempt(source, read)
    let current = yield* attempt(source, () => endpointsOf(access))
    const connection = yield* renewing(({ refused }) =>
      Effect.gen(function* () {
        // Starting over forgets what a plugin last gave.
        if (refused) current = yield* attempt(source, () => read().then(endpointsOf))
        const endpoint = yield* attempt(source, current)
        return { endpoint, expiresAt: (yield* Clock.currentTimeMillis) + rereadMillis }
      }).pipe(Effect.mapError((cause) => new Unreachable({ message: cause.message, cause }))),
    )
    yield* Effect.mapError(connection.endpoint, ({ message }) => new KubeconfigError({ message }))
    return { connection, namespace: access.namespace?.trim() || "default" }
  })

const variable = (name: string) => Effect.orDie(Config.withDefault(Config.string(name), ""))

/**
 * Connects with the kubeconfig at `file`, else those in `KUBECONFIG`, else the pod's service account, else
 * `~/.kube/config`. Exec plugins run and files are read, so the kubeconfig must be one that you trust.
 */
export const load = (file?: string): Effect.Effect<Connection, KubeconfigError> =>
  Effect.map(select({ file }), ({ connection }) => connection)

/** As `load`, with a context other than the current one if it is given. */
export const select = (options: {
  readonly file?: string | undefined
  readonly context?: string | undefined
}): Effect.Effect<Selected, KubeconfigError> =>
  Effect.gen(function* () {
    const { file, context } = options
    const files = file ? [file] : (yield* variable("KUBECONFIG")).split(path.delimiter).filter(Boolean)
    if (files.length > 0) {
      const present = files.filter((name) => existsSync(name))
      return yield* connect(`the kubeconfig ${files.join(", ")}`, async () => {
        if (present.length === 0) throw new Error("there is no such file")
        return readFiles(present, context)
      })
    }
    const [host, port] = [yield* variable("KUBERNETES_SERVICE_HOST"), yield* variable("KUBERNETES_SERVICE_PORT")]
    if (!context && host) return yield* connect("the pod's service account", () => inCluster(host, port))
    const home = path.join(homedir(), ".kube", "config")
    if (existsSync(home)) return yield* select({ file: home, context })
    return yield* new KubeconfigError({
      message: `found no kubeconfig: KUBECONFIG is not set, this is not a pod, and ${home} does not exist`,
    })
  })

/** Reads a kubeconfig that another system issued. It may not run programs or name files. */
export const inline = (text: string): Effect.Effect<Endpoint, KubeconfigError> =>
  attempt("the issued kubeconfig", async () => {
    const access = accessOf([parse(text, "/")])
    if (access.user.exec || access.user["auth-provider"]) throw new Error("it names a credential plugin")
    if (namesFile(access)) throw new Error("it names a file")
    return (await endpointsOf(access))()
  })
