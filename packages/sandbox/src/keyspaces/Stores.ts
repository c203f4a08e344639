/** One mysqld for each keyspace. Like TiKV, it outlives the TiDB pods that use it. */

import * as fs from "node:fs"
import * as path from "node:path"
import type { Kube } from "@infra/core/kube"
import type { Controller } from "@infra/core/runtime"
import { Clock, Effect, type Scope } from "effect"
import * as Tables from "../br/Tables.js"
import * as Singleton from "../kubernetes/Singleton.js"
import { SandboxError } from "../SandboxError.js"
import { remove, write } from "../system/Directory.js"
import type { KeyPair } from "../system/Pki.js"
import * as Slots from "../system/Slots.js"
import * as Mysqld from "../tidb/Mysqld.js"
import type { State } from "../tidb/Pd.js"
import * as PdData from "../tidb/PdData.js"
import * as History from "./History.js"
import * as Keyspaces from "./Keyspaces.js"
import type { Keyspace } from "./Records.js"

export interface Store extends Mysqld.Mysqld {
  readonly history: History.History<Tables.Dump>
  /** The client ports of the sessions that are in a statement or a transaction. */
  readonly busyPorts: Effect.Effect<ReadonlyArray<number>, SandboxError>
  /** Shows this certificate to the sessions that begin from now on. */
  readonly certify: (tls: KeyPair) => Effect.Effect<void, SandboxError>
}

export interface Stores {
  /** The store of a keyspace that is enabled, which is started if need be. It fails in the words of TiKV's client. */
  readonly open: (pd: State, keyspace: string) => Effect.Effect<Store, SandboxError>
  /** Stops and erases the stores of tombstones, and of clusters whose PD has lost its data. */
  readonly sweeper: Controller.Controller<Kube>
}

const busyHosts = `SELECT host FROM information_schema.processlist
  WHERE command <> 'Sleep' OR id IN (SELECT trx_mysql_thread_id FROM information_schema.innodb_trx)`

/** mysqld has no CA to check its own certificate with, and would otherwise refuse it. */
const reload = "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR"

const start = Effect.fnUntraced(function* (log: string, directory: string) {
  const since = fs.existsSync(directory) ? yield* Clock.currentTimeMillis : 0
  const mysqld = yield* Mysqld.start(log, directory, undefined, ["--partial-revokes=ON", "--max-connections=4000"])
  const inSession = <A>(use: (session: Tables.Session) => Effect.Effect<A, SandboxError>) =>
    Effect.scoped(Effect.flatMap(Tables.connect(mysqld.port), use))
  // A copy that waited for a tenant's lock would keep the tenant's other tables from being altered.
  const copy = inSession((session) => Effect.zipRight(session("SET lock_wait_timeout = 1"), Tables.dump(session)))
  const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
  let shown: string | undefined
  const certify = Effect.fnUntraced(function* ({ cert, key }: KeyPair) {
    if (cert === shown) return
    const files = [
      yield* write(path.join(directory, "tls.crt"), cert),
      yield* write(path.join(directory, "tls.key"), key),
    ]
    const settings = "SET GLOBAL ssl_cert = ?, GLOBAL ssl_key = ?, GLOBAL tls_version = 'TLSv1.2,TLSv1.3'"
    yield* inSession((session) => Effect.zipRight(session(settings, files), session(reload)))
    shown = cert
  }, inTurn)
  return {
    ...mysqld,
    history: yield* History.make(copy, since),
    busyPorts: inSession((session) =>
      Effect.map(session(busyHosts), (rows) => rows.map(([host = ""]) => Number(host.split(":")[1]))),
    ),
    certify,
  } satisfies Store
})

const keyOf = ({ clusterId }: State, { id }: Keyspace) => `${clusterId}-${id}`

/** Their data is under `directory`. They run until the scope closes. */
export const make = (shoot: string, directory: string): Effect.Effect<Stores, never, Mysqld.Needs | Scope.Scope> =>
  Effect.map(Slots.make<Store, Mysqld.Needs>(), (running) => {
    const locks = new Map<string, Effect.Semaphore>()
    const inTurn = (key: string) => {
      const lock = locks.get(key) ?? Effect.unsafeMakeSemaphore(1)
      locks.set(key, lock)
      return lock.withPermits(1)
    }
    const ensure = Effect.fnUntraced(function* (key: string, name: string) {
      const before = running.get(key)
      if (before && !(yield* before.isRunning)) yield* running.close(key)
      return yield* running.ensure(key, start(`${shoot}-keyspace-${name}-mysqld`, path.join(directory, key)))
    })
    return {
      open: Effect.fnUntraced(function* (pd, name) {
        const keyspace = Keyspaces.find(pd, name)
        if (!keyspace) return yield* new SandboxError({ message: `load keyspace ${name}: ${Keyspaces.missing}` })
        if (keyspace.state !== "ENABLED") return yield* new SandboxError({ message: `keyspace ${name} not enabled` })
        if (pd.apiVersion !== 2) return yield* new SandboxError({ message: "api version does not match TiKV's" })
        return yield* inTurn(keyOf(pd, keyspace))(ensure(keyOf(pd, keyspace), name))
      }),
      sweeper: Singleton.controller("keyspace-data", () =>
        Effect.gen(function* () {
          // Listed first, so that no store is newer than what is read of PD.
          const present = fs.existsSync(directory) ? fs.readdirSync(directory) : []
          const kept = (yield* PdData.all).flatMap((pd) =>
            Keyspaces.allOf(pd).flatMap((keyspace) => (keyspace.state === "TOMBSTONE" ? [] : keyOf(pd, keyspace))),
          )
          for (const key of present.filter((key) => !kept.includes(key))) {
            yield* inTurn(key)(Effect.zipRight(running.close(key), remove(path.join(directory, key))))
          }
        }),
      ),
    }
  })
