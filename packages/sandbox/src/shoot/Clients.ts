/** How a program in a pod reaches a TiDB cluster: by name, and with the certificates that the pod has. */

import * as https from "node:https"
import * as net from "node:net"
import * as tls from "node:tls"
import type { Kube } from "@infra/core/kube"
import { Data, Effect, Predicate, Schema, type Scope } from "effect"
import { createConnection } from "mysql2/promise"
import { SandboxError } from "../SandboxError.js"
import type { Folder, StorageError } from "../storage/Folder.js"
import { Storage } from "../storage/Storage.js"
import * as Http from "../system/Http.js"
import type * as Pd from "../tidb/Pd.js"
import * as PdData from "../tidb/PdData.js"
import { instanceLabel } from "../tidb/TidbCluster.js"
import * as Names from "./Names.js"
import type { Process } from "./Process.js"

export type Needs = Kube | Names.Planes

/** Paths in the pod, or the PEM that they hold. */
export interface Credential {
  readonly ca?: string | undefined
  readonly cert?: string | undefined
  readonly key?: string | undefined
}

const failure = (cause: unknown) => new SandboxError({ message: cause instanceof Error ? cause.message : `${cause}` })

/** Undefined when no path is given. */
export const credentialAt = (
  { files }: Process,
  paths: Credential,
): Effect.Effect<Credential | undefined, SandboxError> =>
  Effect.gen(function* () {
    if (!paths.ca && !paths.cert && !paths.key) return undefined
    const read = (file: string | undefined) => (file ? files.read(file) : Effect.succeed(undefined))
    const credential = { ca: yield* read(paths.ca), cert: yield* read(paths.cert), key: yield* read(paths.key) }
    if (credential.ca?.includes("BEGIN CERTIFICATE") === false) return yield* failure("failed to append ca certs")
    yield* Effect.try({ try: () => tls.createSecureContext(credential), catch: failure })
    return credential
  })

export interface Upstream {
  readonly address: PdData.Address
  readonly clusterId: string
  /** As it was when PD answered. */
  readonly state: Pd.State
}

const anyCall = "/pd/api/v1/config/rules/group/pd"

const statusOf = ({ host, address, port }: Names.Endpoint, credential: Credential | undefined) =>
  credential
    ? Effect.async<number | undefined, SandboxError>((resume, signal) => {
        const options = { ...credential, host: address, port, servername: host, path: anyCall, agent: false, signal }
        https
          .get(options, (response) => resume(Effect.succeed(response.resume().statusCode)))
          .on("error", (error) => resume(failure(error)))
      })
    : Effect.map(Http.send(`http://${address}:${port}${anyCall}`), ({ status }) => status)

/** The cluster whose PD answers at `host:port`. */
export const pd = (
  { pod }: Process,
  hostAndPort: string,
  credential: Credential | undefined,
): Effect.Effect<Upstream, SandboxError, Needs> =>
  Effect.gen(function* () {
    const [, host = hostAndPort, port] = /^(.*):(\d+)$/.exec(hostAndPort) ?? []
    const endpoint = yield* Names.resolve(pod, host, Number(port))
    const { namespace, labels } = endpoint.pod.metadata
    const address = { namespace, instance: labels?.[instanceLabel] ?? "" }
    const state = yield* Effect.mapError(PdData.read(address), failure)
    if ((yield* statusOf(endpoint, credential)) !== 200 || !state) return yield* failure("PD has no leader")
    return { address, clusterId: state.clusterId, state }
  })

/** The message is worded as Go's MySQL driver words it. */
export class SqlError extends Data.TaggedError("SqlError")<{ readonly code: number; readonly message: string }> {}

const sqlErrorOf = (cause: unknown) =>
  Predicate.hasProperty(cause, "sqlState") && cause.sqlState && Predicate.hasProperty(cause, "errno")
    ? new SqlError({
        code: Number(cause.errno),
        message: `Error ${cause.errno} (${cause.sqlState}): ${failure(cause).message}`,
      })
    : new SqlError({ code: 0, message: failure(cause).message })

export interface Sql {
  /** Gives the number of rows affected. */
  readonly run: (statement: string, values?: Array<unknown>) => Effect.Effect<number, SqlError>
  readonly rows: <A, I>(
    row: Schema.Schema<A, I>,
    statement: string,
    values?: Array<unknown>,
  ) => Effect.Effect<ReadonlyArray<A>, SqlError>
}

export interface Login {
  readonly user: string
  readonly password?: string
  readonly tls?: (Credential & { readonly verify: "nothing" | "authority" | "name" }) | undefined
}

/** A session that lasts as long as the scope. */
export const sql = (
  { host, address, port }: Omit<Names.Endpoint, "pod">,
  { user, password = "", tls }: Login,
): Effect.Effect<Sql, SqlError, Scope.Scope> =>
  Effect.gen(function* () {
    const stream = yield* Effect.acquireRelease(
      Effect.sync(() => net.connect({ host: address, port, noDelay: true })),
      (socket) => Effect.sync(() => socket.destroy()),
    )
    const ssl = tls && {
      // No client certificate is shown: mysqld has no CA to check one with, and would hang up.
      ...(tls.ca && { ca: tls.ca }),
      rejectUnauthorized: tls.verify !== "nothing",
      verifyIdentity: tls.verify === "name",
    }
    // With a stream of its own, the driver uses the host only to check the certificate.
    const open = () => createConnection({ stream, host, user, password, supportBigNumbers: true, ...(ssl && { ssl }) })
    const connection = yield* Effect.tryPromise({ try: open, catch: sqlErrorOf })
    // A server that goes away between statements fails the next one.
    connection.on("error", () => {})
    const query = (statement: string, values?: Array<unknown>) =>
      Effect.tryPromise({ try: async () => (await connection.query(statement, values))[0], catch: sqlErrorOf })
    return {
      run: (statement, values) =>
        Effect.map(query(statement, values), (result) => ("affectedRows" in result ? result.affectedRows : 0)),
      rows: (row, statement, values) =>
        Effect.map(query(statement, values), Schema.decodeUnknownSync(Schema.Array(row))),
    }
  })

/** Object storage, with the credentials that an SDK would find in the pod. */
export const openFolder = (
  { env, files }: Process,
  uri: string,
): Effect.Effect<Folder, StorageError | SandboxError, Storage> =>
  Effect.flatMap(Storage, (storage) =>
    storage.open(uri, { env, readFile: (path) => Effect.orElseSucceed(files.read(path), () => undefined) }),
  )
