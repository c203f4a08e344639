import { randomBytes } from "node:crypto"
import { Kube, type KubeError, Secret, secretData, secretValue } from "@infra/core/kube"
import { Effect, Predicate } from "effect"
import { createConnection } from "mysql2/promise"
import { Service } from "../kubernetes/Workloads.js"
import { attempt, type SandboxError } from "../SandboxError.js"
import * as Endpoints from "../shoot/Endpoints.js"
import { loopback } from "../system/Sockets.js"
import { nameOf, sqlPort, type TidbCluster } from "./TidbCluster.js"

const setOnce = (port: number, password: string) =>
  attempt("set the root password", async () => {
    const connection = await createConnection({ host: loopback, port, user: "root" })
    // Unescaped, as upstream does it: a quote or a backslash in the password must go wrong here too.
    await connection.query(`SET PASSWORD FOR 'root'@'%' = '${password}'`).finally(() => connection.destroy())
  }).pipe(
    Effect.catchIf(
      ({ cause }) => Predicate.hasProperty(cause, "code") && cause.code === "ER_ACCESS_DENIED_ERROR",
      () => Effect.void,
    ),
  )

/**
 * Gives root the password in the Secret `<name>-init`, and says whether root now has one. The operator logs in
 * through the Service `<name>-tidb`, so without `tidb.service` this never happens.
 */
export const initialize = (cluster: TidbCluster): Effect.Effect<boolean, KubeError | SandboxError, Kube> =>
  Effect.gen(function* () {
    const kube = yield* Kube
    const { namespace, name } = cluster.metadata
    const service = yield* kube.get(Service, { namespace, name: nameOf(cluster, "tidb") })
    const port = service && (yield* Endpoints.of(service)).get(cluster.spec.tidb.service?.port ?? sqlPort)?.[0]?.port
    if (!port) return false
    const metadata = { namespace, name: `${name}-init` }
    const secret =
      (yield* kube.get(Secret, metadata)) ??
      (yield* kube.create(Secret, { metadata, data: secretData({ root: randomBytes(12).toString("hex") }) }))
    yield* setOnce(port, secretValue(secret, "root") ?? "")
    return true
  })
