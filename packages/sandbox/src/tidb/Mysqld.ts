import * as fs from "node:fs"
import * as path from "node:path"
import { Json } from "@infra/core/kube"
import { Effect, type Scope } from "effect"
import * as Cache from "../programs/Cache.js"
import { Programs } from "../programs/Programs.js"
import { attempt, type SandboxError } from "../SandboxError.js"
import type { Settings } from "../Settings.js"
import { type Directory, remove, write } from "../system/Directory.js"
import type { KeyPair } from "../system/Pki.js"
import * as Processes from "../system/Processes.js"
import { greets, loopback, reservePort } from "../system/Sockets.js"

export type Needs = Directory | Programs | Settings

export interface Mysqld {
  readonly port: number
  readonly isRunning: Effect.Effect<boolean>
}

/** Small and quick. A commit reaches the kernel before it is confirmed, so it survives the server's SIGKILL. */
const commonArgs = [
  "--no-defaults",
  ...(process.getuid?.() === 0 ? ["--user=root"] : []),
  "--skip-log-bin",
  ...Processes.flags({
    "innodb-buffer-pool-size": "32M",
    "innodb-redo-log-capacity": "32M",
    "innodb-doublewrite": "OFF",
    "innodb-flush-log-at-trx-commit": 2,
    "innodb-use-native-aio": "OFF",
    "performance-schema": "OFF",
    "auto-generate-certs": "OFF",
    mysqlx: "OFF",
  }),
]

/** For BR, which reads and writes TiKV's data without logging in to TiDB. It has no password. */
export const storeUser = "sandbox.tikv"

/** TiDB's root may log in from anywhere, at first with no password. */
const firstStatements = `RENAME USER 'root'@'localhost' TO 'root'@'%';
CREATE USER '${storeUser}'@'${loopback}';
GRANT ALL ON *.* TO '${storeUser}'@'${loopback}';
`

/** A newly initialised data directory to copy. Making one takes seconds, so it is cached for each mysqld. */
export const template: Effect.Effect<string, SandboxError, Needs> = Effect.gen(function* () {
  const program = (yield* Programs)("mysqld")
  const { size, mtimeMs } = yield* attempt("find mysqld", () => fs.statSync(program))
  const version = Json.digest([program, size, mtimeMs, commonArgs, firstStatements]).slice(0, 12)
  return yield* Cache.once(`mysql-data-${version}`, (directory) =>
    Effect.flatMap(write(`${directory}.sql`, firstStatements), (file) =>
      Processes.run({
        name: "mysqld-initialize",
        program,
        args: [...commonArgs, "--initialize-insecure", `--datadir=${directory}`, `--init-file=${file}`],
      }),
    ),
  )
})

const ensureData = (data: string) =>
  Effect.gen(function* () {
    if (fs.existsSync(data)) return
    const source = yield* template
    yield* remove(`${data}.new`)
    yield* attempt("copy a data directory", async () => {
      await fs.promises.cp(source, `${data}.new`, { recursive: true, dereference: true })
      await fs.promises.rename(`${data}.new`, data)
    }).pipe(Effect.uninterruptible)
  })

/** Runs mysqld on the data in `directory`, which starts empty, until the scope closes. */
export const start = (
  name: string,
  directory: string,
  tls: KeyPair | undefined,
  moreArgs: ReadonlyArray<string> = [],
): Effect.Effect<Mysqld, SandboxError, Needs | Scope.Scope> =>
  Effect.gen(function* () {
    const datadir = path.join(directory, "data")
    yield* ensureData(datadir)
    const port = yield* reservePort
    const tlsArgs = tls
      ? Processes.flags({
          "ssl-cert": yield* write(path.join(directory, "tls.crt"), tls.cert),
          "ssl-key": yield* write(path.join(directory, "tls.key"), tls.key),
        })
      : ["--tls-version="]
    const address = Processes.flags({ "bind-address": loopback, port, socket: "", "skip-name-resolve": "ON" })
    const child = yield* Processes.start({
      name,
      program: (yield* Programs)("mysqld"),
      args: [...commonArgs, `--datadir=${datadir}`, "--secure-file-priv=NULL", ...address, ...tlsArgs, ...moreArgs],
    })
    yield* child.ready(greets(port))
    return { port, isRunning: child.isRunning }
  })
