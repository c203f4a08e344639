import { Effect, Redacted } from "effect"
import type { Cluster } from "../../api/Cluster.js"
import { Network } from "../../api/Network.js"
import * as Rules from "../../api/rules/index.js"
import * as Location from "../../api/rules/Location.js"
import type { Changefeed } from "../../api/TiCDC.js"
import { Secret, secretValue } from "../../kube/Builtin.js"
import { digest } from "../../kube/Json.js"
import { Kube } from "../../kube/Kube.js"
import type { StringMap } from "../../kube/Meta.js"
import { Stalled } from "../../runtime/Outcome.js"
import { refuse } from "../Conventions.js"
import type { Task } from "../jobs/Target.js"
import { credentialsOf } from "../storage/Credentials.js"
import type { Scene } from "./Scene.js"
import { pathOf } from "./Shelf.js"

/** All that TiCDC needs to write somewhere. */
export interface Sink {
  readonly uri: Redacted.Redacted
  /** What the URI names by path. */
  readonly files: Redacted.Redacted<StringMap>
  /** What must not be published, should TiCDC quote it. */
  readonly secrets: ReadonlyArray<Redacted.Redacted>
  readonly cluster?: Cluster | undefined
  /** That Cluster's namespace, if it is in the same data plane. */
  readonly neighbour?: string | undefined
}

interface Fittings {
  readonly login?: { readonly username: string; readonly password: string } | undefined
  readonly parameters?: StringMap
  /** Each with the parameter that is to have its path. */
  readonly files?: ReadonlyArray<{ readonly parameter: string; readonly name: string; readonly content: string }>
  readonly secrets: ReadonlyArray<Redacted.Redacted>
}

export const assemble = (changefeed: string, location: Location.Location, fittings: Fittings): Sink => {
  const { login, parameters, files = [], secrets } = fittings
  const paths = files.map(({ parameter, name }) => [parameter, pathOf(changefeed, name)] as const)
  const query = new URLSearchParams(location.parameters)
  for (const [name, value] of [...Object.entries(parameters ?? {}), ...paths]) query.set(name, value)
  const user = login ? `${encodeURIComponent(login.username)}:${encodeURIComponent(login.password)}@` : ""
  const uri = `${location.scheme}://${user}${location.authority}${location.path || "/"}${query.size > 0 ? `?${query}` : ""}`
  return {
    uri: Redacted.make(uri),
    files: Redacted.make(Object.fromEntries(files.map(({ name, content }) => [name, content]))),
    secrets,
  }
}

/** TiCDC reads a file only when it connects. With its content in its name, a new one makes a new URI. */
const fileOf = (parameter: string, content: string) => ({ parameter, name: digest(content).slice(0, 16), content })

const inFolder = (
  { ticdc, source }: Scene,
  { sink }: Changefeed,
  { scheme, authority, parameters }: Location.Location,
) =>
  Effect.gen(function* () {
    const where = { "status.backupStore.bucket": authority.toLowerCase() }
    const keepers = yield* (yield* Kube).listMetadata(Network, { where })
    const isOnExistingCluster = source.site.network.spec.existing !== undefined
    yield* refuse(Rules.ticdc.checkFolder(ticdc, sink.uri ?? "", { keepers, isOnExistingCluster }))
    const name = sink.credentialsSecretRef?.name ?? ""
    const credentials = yield* credentialsOf(ticdc.metadata.namespace, name, scheme === "s3" ? "s3" : "gs")
    const { secrets } = credentials
    if (credentials.scheme === "gs")
      return { secrets, files: [fileOf("credentials-file", Redacted.value(credentials.json))] }
    const { id, secret, sessionToken } = credentials
    const keys = { "access-key": id, "secret-access-key": Redacted.value(secret) }
    const temporary = sessionToken && { "session-token": Redacted.value(sessionToken) }
    const compatible = parameters.has("endpoint") && { provider: "other", "force-path-style": "true" }
    return { secrets, parameters: { ...keys, ...temporary, ...compatible } }
  })

/** What a tenant's Secret has for a server. The keys are those of a connection Secret, and of a TLS one. */
const keysIn = (stored: Secret | undefined) => {
  const [username, password, ca, cert, key] = ["username", "password", "ca.crt", "tls.crt", "tls.key"].map((name) =>
    // Few mean the line break that ends a file.
    secretValue(stored, name)?.replace(/\r?\n$/, ""),
  )
  const secrets = [password, key].flatMap((secret) => (secret ? [Redacted.make(secret)] : []))
  return { login: username ? { username, password: password ?? "" } : undefined, ca, cert, key, secrets }
}
type Keys = ReturnType<typeof keysIn>

const tlsFilesOf = ({ ca, cert, key }: Keys, prefix: string) =>
  Object.entries({ ca, cert, key }).flatMap(([part, content]) => (content ? [fileOf(prefix + part, content)] : []))

const forMysql = (keys: Keys, { scheme }: Location.Location): Fittings | string => {
  const { login, ca, cert, key, secrets } = keys
  if (!login) return "needs the keys username and password"
  if (!cert !== !key) return "needs both tls.crt and tls.key, or neither"
  if (!ca && (cert || scheme.endsWith("+ssl"))) return "needs the server's CA as ca.crt, or TiCDC would not encrypt"
  return { login, secrets, files: tlsFilesOf(keys, "ssl-") }
}

const forKafka = (keys: Keys, { parameters }: Location.Location): Fittings | string => {
  const { login, secrets } = keys
  const files = tlsFilesOf(keys, "")
  if (files.length > 0 && files.length < 3) return "needs all of ca.crt, tls.crt and tls.key, or none, as TiCDC does"
  if (!login && files.length === 0) return "needs the keys username and password, or ca.crt, tls.crt and tls.key"
  if (login && !parameters.has("sasl-mechanism")) return "has a username, so the uri needs the parameter sasl-mechanism"
  return { secrets, files, parameters: login ? { "sasl-user": login.username, "sasl-password": login.password } : {} }
}

const onServer = ({ ticdc }: Scene, { sink }: Changefeed, location: Location.Location): Task<Fittings> =>
  Effect.gen(function* () {
    const name = sink.credentialsSecretRef?.name
    if (!name) return { secrets: [] }
    const stored = yield* (yield* Kube).get(Secret, { namespace: ticdc.metadata.namespace, name })
    if (!stored)
      return yield* new Stalled({ reason: "SecretNotFound", message: `The Secret ${name} does not exist; create it` })
    const fittings = (Rules.ticdc.familyOf(location.scheme) === "mysql" ? forMysql : forKafka)(keysIn(stored), location)
    if (typeof fittings !== "string") return fittings
    return yield* new Stalled({ reason: "InvalidSecret", message: `The Secret ${name} ${fittings}` })
  })

/** The sink that a changefeed's `uri` names, with the tenant's own credentials and no others. */
export const sinkAt = (scene: Scene, changefeed: Changefeed): Task<Sink> =>
  Effect.gen(function* () {
    const location = Location.parse(changefeed.sink.uri ?? "")
    if (!location) return yield* Effect.dieMessage("A sink's URI has passed the rules, and does not parse")
    // TiCDC takes `+ssl` as a mere spelling.
    if (location.scheme === "kafka+ssl") location.parameters.set("enable-tls", "true")
    const isFolder = Rules.ticdc.familyOf(location.scheme) === "folder"
    const fittings: Fittings = yield* isFolder
      ? inFolder(scene, changefeed, location)
      : onServer(scene, changefeed, location)
    return assemble(changefeed.name, location, fittings)
  })
