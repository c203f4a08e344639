import * as path from "node:path"
import { Context, Effect, type Scope } from "effect"
import { Programs } from "../programs/Programs.js"
import type { SandboxError } from "../SandboxError.js"
import { Directory } from "../system/Directory.js"
import * as Http from "../system/Http.js"
import * as Processes from "../system/Processes.js"
import { loopback, reservePort } from "../system/Sockets.js"

/** The one etcd that every API server shares, each under a prefix of its own. */
export class Etcd extends Context.Tag("@infra/sandbox/Etcd")<Etcd, { readonly url: string }>() {}

export const start: Effect.Effect<Etcd["Type"], SandboxError, Directory | Programs | Scope.Scope> = Effect.gen(
  function* () {
    const url = `http://${loopback}:${yield* reservePort}`
    const peer = `http://${loopback}:${yield* reservePort}`
    const child = yield* Processes.start({
      name: "etcd",
      program: (yield* Programs)("etcd"),
      env: { ETCD_UNSUPPORTED_ARCH: process.arch === "arm64" ? "arm64" : undefined },
      args: Processes.flags({
        "data-dir": path.join((yield* Directory).run, "etcd"),
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": `default=${peer}`,
        // A lone member has nobody to wait for, and its data ends with the sandbox.
        "heartbeat-interval": 20,
        "election-timeout": 100,
        "unsafe-no-fsync": true,
      }),
    })
    yield* child.ready(Http.isOk(`${url}/health`))
    return { url }
  },
)
