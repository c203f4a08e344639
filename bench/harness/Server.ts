import * as fs from "node:fs"
import { tmpdir } from "node:os"
import * as path from "node:path"
import { Crd } from "@infra/core/runtime"
import { Context, Effect, Exit, Layer, type Scope } from "effect"
import * as ApiServer from "../../packages/sandbox/src/kubernetes/ApiServer.js"
import * as Crds from "../../packages/sandbox/src/kubernetes/Crds.js"
import * as Etcd from "../../packages/sandbox/src/kubernetes/Etcd.js"
import * as Manifests from "../../packages/sandbox/src/kubernetes/Manifests.js"
import { obtain, Programs } from "../../packages/sandbox/src/programs/Programs.js"
import type { SandboxError } from "../../packages/sandbox/src/SandboxError.js"
import { Settings, settingsOf } from "../../packages/sandbox/src/Settings.js"
import { claim, Directory, layoutOf, remove } from "../../packages/sandbox/src/system/Directory.js"

export type Server = ApiServer.ApiServer

/** The sandbox's programs, and a directory to run them in. */
export type Machine = Directory | Programs

const scratch = Effect.acquireRelease(
  Effect.sync(() => layoutOf(fs.mkdtempSync(path.join(tmpdir(), "infra-bench-")))),
  (layout, exit) =>
    Exit.isSuccess(exit) || Exit.isInterrupted(exit)
      ? Effect.ignoreLogged(remove(layout.root))
      : Effect.sync(() => console.error(`The logs are in ${layout.logs}`)),
)

export const machine: Layer.Layer<Machine, SandboxError> = Layer.scopedContext(
  Effect.gen(function* () {
    const layout = yield* Effect.tap(scratch, claim)
    const programs = yield* obtain.pipe(
      Effect.provideService(Directory, layout),
      Effect.provideService(Settings, settingsOf(process.env)),
    )
    return Context.add(Context.make(Directory, layout), Programs, programs)
  }),
)

/** An empty etcd and kube-apiserver that serve these kinds, until the scope closes. */
export const start = (
  kinds: ReadonlyArray<Parameters<typeof Crd.manifest>[0]>,
): Effect.Effect<Server, SandboxError, Machine | Scope.Scope> =>
  Effect.gen(function* () {
    const layout = yield* Directory
    const run = fs.mkdtempSync(path.join(layout.root, "server-"))
    yield* Effect.addFinalizer(() => Effect.ignoreLogged(remove(run)))
    const server = yield* ApiServer.prepare("bench").pipe(
      Effect.flatMap(ApiServer.start),
      Effect.provideServiceEffect(Etcd.Etcd, Etcd.start),
      Effect.provideService(Directory, { ...layout, run }),
    )
    yield* Manifests.apply(server, kinds.map(Crd.manifest) as Array<Manifests.Manifest>)
    for (const kind of kinds) yield* Effect.zipRight(Crds.served(server, kind), Crds.discovered(server, kind))
    return server
  })

export interface Series {
  readonly labels: Readonly<Record<string, string>>
  readonly value: number
}

/** Looks up series by name in Prometheus text. */
export const seriesIn =
  (text: string) =>
  (name: string): Array<Series> =>
    [...text.matchAll(new RegExp(`^${name}(?:\\{(.*)\\})? (\\S+)$`, "gm"))].map(([, labels = "", value]) => ({
      labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, key, text]) => [key, text])),
      value: Number(value),
    }))

/** The server's own metrics at this moment. `apiserver_request_total` counts what clients asked of it. */
export const metricsOf = (server: Server): Effect.Effect<(name: string) => Array<Series>, SandboxError> =>
  Effect.map(server.send("/metrics"), ({ body }) => seriesIn(body.toString()))

export const sum = (series: ReadonlyArray<Series>): number => series.reduce((total, { value }) => total + value, 0)
