// A warm wake in the whole sandbox: the real gateway, manager and API servers, and a stand-in for the standby TiDB.

import { execFile } from "node:child_process"
import { request } from "node:https"
import * as path from "node:path"
import { promisify } from "node:util"
import { Sandbox } from "@infra/sandbox"
import { Duration, Effect, Schedule, Schema } from "effect"
import { attempt } from "../../packages/sandbox/src/SandboxError.js"
import { Directory } from "../../packages/sandbox/src/system/Directory.js"
import { spreadsOf } from "../harness/Samples.js"
import { insist, type Suite } from "../harness/Suite.js"
import * as Load from "./Load.js"

const maxOwnMillis = 100
const state = "serverless.pingcap.com/state"

const Secret = Schema.parseJson(
  Schema.Struct({ data: Schema.Record({ key: Schema.String, value: Schema.StringFromBase64 }) }),
)

const setUp = Effect.gen(function* () {
  const dir = path.join((yield* Directory).root, "wake")
  const sandbox = yield* Effect.acquireRelease(
    attempt("start the sandbox", () => Sandbox.up({ dir, all: true })),
    (it) => Effect.promise(it.down),
  )
  const kubectl = (...args: ReadonlyArray<string>) =>
    attempt(`run kubectl ${args.join(" ")}`, async () =>
      (await promisify(execFile)("kubectl", args, { env: { ...sandbox.env, HOME: dir } })).stdout.trim(),
    )
  // They probe, and would share the cores.
  for (const role of ["prober", "quota-exporter", "infra-exporter"] as const)
    yield* attempt(`stop the ${role}`, sandbox.role(role).stop)
  yield* kubectl("apply", "-f", "examples/serverless.yaml")
  yield* kubectl("wait", "--for=condition=Ready", "serverlesscluster/demo", "--timeout=5m")
  const statusOf = (object: string, field: string) => kubectl("get", object, `-ojsonpath={.status.${field}}`)
  const [kubeconfig, pool] = [
    yield* attempt("reach the Shoot", () => sandbox.kubeconfig("default", "shop")),
    yield* statusOf("tidbpool/general", "dataPlaneNamespace"),
  ]
  const namespace = yield* statusOf("cluster/shared", "dataPlaneNamespace")
  const secretOf = (...args: ReadonlyArray<string>) =>
    Effect.map(Effect.flatMap(kubectl("get", "secret", "-ojson", ...args), Schema.decode(Secret)), ({ data }) => data)
  return {
    inPool: (...args: ReadonlyArray<string>) => kubectl(`--kubeconfig=${kubeconfig}`, `-n=${pool}`, ...args),
    keyspace: yield* statusOf("serverlesscluster/demo", "keyspace"),
    connection: yield* secretOf("demo-connection"),
    client: yield* secretOf("db-cluster-client-secret", `--kubeconfig=${kubeconfig}`, `-n=${namespace}`),
    servername: `db-tidb.${namespace}.svc`,
  }
})
type Stage = Effect.Effect.Success<typeof setUp>

const millisOf = <E, R>(effect: Effect.Effect<unknown, E, R>) =>
  Effect.map(Effect.timed(effect), ([took]) => Duration.toMillis(took))

const isLocal = (host: string) => insist(host.startsWith("127."), `${host} is not on this machine`)

/** Until the tenant has no pod, the gateway has forgotten its route, and the warm pods are back. Gives one of those. */
const sleep = ({ inPool }: Stage) =>
  Effect.gen(function* () {
    yield* inPool("delete", "pods", `-l=${state}=active`)
    yield* Effect.sleep("2500 millis")
    yield* Effect.retry(inPool("wait", "--for=condition=Ready", "pods", `-l=${state}=standby`), Schedule.recurs(3))
    return (yield* inPool(
      "get",
      "pods",
      `-l=${state}=standby`,
      "-ojsonpath={.items[0].metadata.name} {.items[0].status.podIP}",
    )).split(" ")
  })

/** What the stand-in itself takes, on a connection that is open already. */
const activation = (stage: Stage) =>
  Effect.gen(function* () {
    const [[name = "", host = ""], { client, servername, keyspace }] = [yield* sleep(stage), stage]
    yield* isLocal(host)
    const tls = { ca: client["ca.crt"], cert: client["tls.crt"], key: client["tls.key"], servername }
    const millis = yield* attempt(
      "activate a standby",
      () =>
        new Promise<number>((resolve, reject) => {
          let start = 0
          request(
            { host, port: 10_080, path: "/tidb-pool/activate", method: "POST", agent: false, ...tls },
            ({ statusCode }) =>
              statusCode === 200 ? resolve(performance.now() - start) : reject(new Error(`it answered ${statusCode}`)),
          )
            .on("socket", (socket) => socket.once("secureConnect", () => (start = performance.now())))
            .on("error", reject)
            .end(JSON.stringify({ keyspace_name: keyspace }))
        }),
    )
    yield* stage.inPool("delete", "pod", name)
    return millis
  })

const round = (stage: Stage) =>
  Effect.gen(function* () {
    const { host = "", port, username: user = "", password, "ca.crt": ca = "" } = stage.connection
    yield* isLocal(host)
    const logIn = millisOf(Effect.scoped(Load.connect({ host, port: Number(port), user, password, ssl: { ca } })))
    const standInMillis = yield* activation(stage)
    yield* sleep(stage)
    const wakeMillis = yield* logIn
    yield* Effect.sleep("1 second")
    const awakeMillis = yield* logIn
    return { wakeMillis, awakeMillis, standInMillis, ownMillis: wakeMillis - standInMillis }
  })

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    const stage = yield* setUp
    // The first rounds load code and open watches.
    const rounds = (yield* Effect.replicateEffect(round(stage), 2 + (quick ? 1 : 2 * runs))).slice(2)
    const figures = spreadsOf(rounds)
    const own = figures.ownMillis.median
    return {
      figures,
      misses: own < maxOwnMillis ? [] : [`a warm wake takes ${own} ms of our own, not under ${maxOwnMillis}`],
    }
  }).pipe(Effect.scoped)
