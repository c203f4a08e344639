// A warm wake in the whole sandbox: the real gateway, manager and API servers, and a stand-in for the standby TiDB.

import { execFile } from "node:child_process"
import * as path from "node:path"
import tls from "node:tls"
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
  // They have no part in a wake, and would share the cores.
  for (const role of ["prober", "quota-exporter", "infra-exporter", "chaos", "proxy"] as const)
    yield* attempt(`stop the ${role}`, sandbox.role(role).stop)
  yield* kubectl("apply", "-f", "examples/serverless.yaml")
  yield* kubectl("wait", "--for=condition=Ready", "serverlesscluster/demo", "--timeout=5m")
  const statusOf = (object: string, field: string) => kubectl("get", object, `-ojsonpath={.status.${field}}`)
  const [kubeconfig, pool] = [
    yield* attempt("reach the Shoot", () => sandbox.kubeconfig("default", "shop")),
    yield* statusOf("tidbpool/general", "dataPlaneNamespace"),
  ]
  return {
    inPool: (...args: ReadonlyArray<string>) => kubectl(`--kubeconfig=${kubeconfig}`, `-n=${pool}`, ...args),
    connection: (yield* Effect.flatMap(kubectl("get", "secret/demo-connection", "-ojson"), Schema.decode(Secret))).data,
  }
})
type Stage = Effect.Effect.Success<typeof setUp>

const millisOf = <E, R>(effect: Effect.Effect<unknown, E, R>) =>
  Effect.map(Effect.timed(effect), ([took]) => Duration.toMillis(took))

/** Until the tenant has no pod, the gateway has forgotten its route, and the warm pods are back. */
const sleep = ({ inPool }: Stage) =>
  Effect.gen(function* () {
    yield* inPool("delete", "pods", `-l=${state}=active`)
    yield* Effect.sleep("2500 millis")
    yield* Effect.retry(inPool("wait", "--for=condition=Ready", "pods", `-l=${state}=standby`), Schedule.recurs(3))
  })

/** What the stand-in took in this very wake, from the call to its answer, by its own log. */
const activationMillis = ({ inPool }: Stage) =>
  Effect.gen(function* () {
    const log = yield* inPool("logs", `-l=${state}=active`, "--tail=100")
    const [, took] = /activate\] \[took=([\d.]+)ms\]/.exec(log) ?? []
    yield* insist(took !== undefined, `no standby pod was activated:\n${log}`)
    return Number(took)
  })

const loginMillis = ({ connection }: Stage, host = "", port = "", ssl: Load.Login["ssl"]) =>
  Effect.gen(function* () {
    const { username: user = "", password } = connection
    yield* insist(host.startsWith("127."), `${host} is not on this machine`)
    return yield* millisOf(Effect.scoped(Load.connect({ host, port: Number(port), user, password, ssl })))
  })

/** What the client and the backend take between them, with nothing of ours on the way. */
const directLoginMillis = (stage: Stage) =>
  Effect.gen(function* () {
    const fields = "{.items[0].status.podIP} {.items[0].metadata.annotations.serverless\\.pingcap\\.com/port}"
    const [host, port] = (yield* stage.inPool("get", "pods", `-l=${state}=active`, `-ojsonpath=${fields}`)).split(" ")
    return yield* loginMillis(stage, host, port, { rejectUnauthorized: false })
  })

const round = (stage: Stage) =>
  Effect.gen(function* () {
    const { host, port, "ca.crt": ca = "" } = stage.connection
    const logIn = loginMillis(stage, host, port, { ca })
    yield* sleep(stage)
    const wakeMillis = yield* logIn
    yield* Effect.sleep("1 second")
    const awakeMillis = yield* logIn
    const [directMillis, standInMillis] = [yield* directLoginMillis(stage), yield* activationMillis(stage)]
    return {
      wakeMillis,
      awakeMillis,
      directMillis,
      standInMillis,
      ownMillis: wakeMillis - standInMillis - directMillis,
    }
  })

/** With P-384, which mysqld would pick, the direct login would be slower, and our own time look shorter. */
const withGatewaysCurve = Effect.gen(function* () {
  const before = tls.DEFAULT_ECDH_CURVE
  tls.DEFAULT_ECDH_CURVE = "P-256:X25519"
  yield* Effect.addFinalizer(() => Effect.sync(() => Object.assign(tls, { DEFAULT_ECDH_CURVE: before })))
})

export const suite: Suite = ({ runs, quick }) =>
  Effect.gen(function* () {
    yield* withGatewaysCurve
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
