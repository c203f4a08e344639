import { Context, Effect, type Redacted, Schema } from "effect"
import { type DatabaseCall, DatabaseError, type Instance } from "./database/Instance.js"
import * as Sql from "./database/Sql.js"
import * as StatusApi from "./database/StatusApi.js"

export interface DatabasePort {
  /** Whether root can log in with this password. */
  readonly accepts: (instance: Instance, password: Redacted.Redacted) => DatabaseCall<boolean>
  /** Gives root a new password. False, with nothing changed, if the current one is refused. */
  readonly changePassword: (
    instance: Instance,
    passwords: { readonly current: Redacted.Redacted; readonly next: Redacted.Redacted },
  ) => DatabaseCall<boolean>
  /** Lets DDL run again after an upgrade. It may be repeated. */
  readonly finishUpgrade: (instance: Instance) => DatabaseCall<void>
  /** How many TiFlash replicas each table has, for those that have any. */
  readonly tiflashReplicas: (
    instance: Instance,
  ) => DatabaseCall<ReadonlyArray<{ readonly tableId: string; readonly count: number }>>
}

const Rules = Schema.NullOr(Schema.Array(Schema.Struct({ id: Schema.String, count: Schema.Number })))
const decodeRules = Schema.decodeUnknown(Schema.parseJson(Rules))

/** TiDB answers 200 to more than success, so the words count. */
const finished = /^\s*"?(success!|It's a duplicated operation and the cluster is already in normal state)/

const throughTunnel: DatabasePort = {
  accepts: (instance, password) => Sql.asRoot(instance, password, { change: false, sql: "SELECT 1" }),

  changePassword: (instance, { current, next }) =>
    Sql.asRoot(instance, current, { change: true, sql: "ALTER USER 'root'@'%' IDENTIFIED BY ?", secret: next }),

  finishUpgrade: (instance) =>
    Effect.flatMap(StatusApi.call(instance, "tidb", "POST", "/upgrade/finish"), (answer) =>
      finished.test(answer)
        ? Effect.void
        : new DatabaseError({ message: `TiDB did not finish the upgrade: ${answer.slice(0, 200)}` }),
    ),

  // PD's rules are what would hold a store back, and reading them needs no password.
  tiflashReplicas: (instance) =>
    StatusApi.call(instance, "pd", "GET", "/pd/api/v1/config/rules/group/tiflash").pipe(
      Effect.flatMap(decodeRules),
      Effect.catchTag("ParseError", () => new DatabaseError({ message: "PD's answer is not a list of rules" })),
      Effect.map((rules) =>
        (rules ?? []).map(({ id, count }) => ({ tableId: /table-(\d+)/.exec(id)?.[1] ?? id, count })),
      ),
    ),
}

/** What is asked of a running TiDB cluster itself. Without a layer, it is asked through its data plane's tunnel. */
export class Database extends Context.Reference<Database>()("@infra/core/Database", {
  defaultValue: (): DatabasePort => throughTunnel,
}) {}
