import { delimiter } from "node:path"
import { Effect, Either, identity, Record as Records } from "effect"
import * as Client from "./control/Client.js"
import * as Launcher from "./control/Launcher.js"
import type { CloudCall, CloudResource, Injection, Quota, Role } from "./control/Protocol.js"
import type { SandboxError } from "./SandboxError.js"
import { layoutOf } from "./system/Directory.js"

/** A sandbox that is up. Every promise rejects with a `SandboxError`. */
export interface Sandbox {
  /** Its directory, as an absolute path. */
  readonly dir: string
  /** The variables of `infra-sandbox env`, with `PATH` joined to this process's own. */
  readonly env: Readonly<Record<string, string>>
  /** The path of a kubeconfig for a Network's data plane. */
  readonly kubeconfig: (namespace: string, network: string) => Promise<string>
  /** Each resolves when the host has ended, or is ready again on the same ports. */
  readonly host: {
    readonly kill: () => Promise<void>
    readonly stop: () => Promise<void>
    readonly start: () => Promise<void>
  }
  /** The same for a role that `all` has started. */
  readonly role: (role: Role) => Sandbox["host"]
  /** Kills the control plane's API server, and resolves when another serves the same address and data. */
  readonly restartApiServer: () => Promise<void>
  /** Plain Kubernetes clusters, for Networks that bring their own. One that is stopped keeps its address and data. */
  readonly cluster: {
    /** Gives the path of an administrator's kubeconfig that needs no other file. */
    readonly create: (name: string) => Promise<string>
    readonly stop: (name: string) => Promise<void>
    readonly start: (name: string) => Promise<void>
    readonly delete: (name: string) => Promise<void>
  }
  readonly cloud: {
    /** Every live resource, less the emulators' built-in defaults. */
    readonly list: () => Promise<ReadonlyArray<CloudResource>>
    /** Every call to one cloud so far, in the order in which they took effect. Default: `aws`. */
    readonly calls: (cloud?: "aws" | "gcp") => Promise<ReadonlyArray<CloudCall>>
    /** Makes the host's next calls of an action go wrong. Nobody else's are touched. */
    readonly inject: (injection: Injection) => Promise<void>
    /** Withdraws the faults that have not struck yet. */
    readonly clearFaults: () => Promise<void>
    readonly setQuota: (quota: Quota) => Promise<void>
    /** Puts files under `s3://bucket/prefix` or `gs://...` of a customer, and gives the entries of a Secret that opens it. */
    readonly provide: (
      uri: string,
      files: Readonly<Record<string, string | Uint8Array>>,
    ) => Promise<Readonly<Record<string, string>>>
  }
  /** Stops every process, and keeps only the logs. */
  readonly down: () => Promise<void>
}

export interface UpOptions {
  /** A new or empty directory, or one that a sandbox has used before. */
  readonly dir: string
  /** Apply no examples. Default: false. */
  readonly empty?: boolean | undefined
  /** Also start the operations roles. Default: false. */
  readonly all?: boolean | undefined
  /** Variables that the sandbox reads, such as `INFRA_UPSTREAM_CRDS`, on top of this process's own. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined
}

/** Rejects with the error itself, where `runPromise` would wrap it. */
const promise = async <A>(effect: Effect.Effect<A, SandboxError>): Promise<A> =>
  Either.getOrThrowWith(await Effect.runPromise(Effect.either(effect)), identity)

const done = (effect: Effect.Effect<unknown, SandboxError>): Promise<void> => promise(Effect.asVoid(effect))

/** Joins a sandbox that is up already. */
const attach = async (dir: string): Promise<Sandbox> => {
  const layout = layoutOf(dir)
  const variables = await promise(Client.call(layout, "env", null))
  return {
    dir: layout.root,
    env: { ...variables, PATH: [variables.PATH, process.env.PATH].filter(Boolean).join(delimiter) },
    kubeconfig: (namespace, name) => promise(Client.call(layout, "kubeconfig", { namespace, name })),
    host: {
      kill: () => done(Client.call(layout, "host", "kill")),
      stop: () => done(Client.call(layout, "host", "stop")),
      start: () => done(Client.call(layout, "host", "start")),
    },
    role: (role) => ({
      kill: () => done(Client.call(layout, "role", { role, action: "kill" })),
      stop: () => done(Client.call(layout, "role", { role, action: "stop" })),
      start: () => done(Client.call(layout, "role", { role, action: "start" })),
    }),
    restartApiServer: () => done(Client.call(layout, "restartApiServer", null)),
    cluster: {
      create: (name) => promise(Client.call(layout, "cluster", { action: "create", name })),
      stop: (name) => done(Client.call(layout, "cluster", { action: "stop", name })),
      start: (name) => done(Client.call(layout, "cluster", { action: "start", name })),
      delete: (name) => done(Client.call(layout, "cluster", { action: "delete", name })),
    },
    cloud: {
      list: () => promise(Client.call(layout, "list", null)),
      calls: (cloud = "aws") => promise(Client.call(layout, "calls", cloud)),
      inject: (injection) => done(Client.call(layout, "inject", injection)),
      clearFaults: () => done(Client.call(layout, "clearFaults", null)),
      setQuota: (quota) => done(Client.call(layout, "setQuota", quota)),
      provide: (uri, contents) => {
        const files = Records.map(contents, (content) => Buffer.from(content).toString("base64"))
        return promise(Client.call(layout, "provide", { uri, files }))
      },
    },
    down: () => done(Client.down(layout)),
  }
}

/** Starts a sandbox, and resolves when it is ready. It runs until `down`, or until this process ends in any way. */
const up = async ({ dir, empty = false, all = false, env }: UpOptions): Promise<Sandbox> => {
  const launch = Launcher.launch({ layout: layoutOf(dir), empty, all, environment: { ...process.env, ...env } })
  await promise(Effect.scoped(Effect.flatMap(launch, (launched) => launched.tether)))
  return attach(dir)
}

export const Sandbox = { up, attach }
