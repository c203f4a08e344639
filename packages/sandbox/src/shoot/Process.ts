/** What a stand-in for a container's program can see and do. */

import type * as net from "node:net"
import type { StringMap } from "@infra/core/kube"
import type { Effect, Scope } from "effect"
import type { Container } from "../kubernetes/Containers.js"
import type { Pod } from "../kubernetes/Workloads.js"
import type { SandboxError } from "../SandboxError.js"
import type { Reply } from "../system/Http.js"
import type { KeyPair } from "../system/Pki.js"
import type { Files } from "./Mounts.js"

export interface Call {
  readonly method: string
  readonly url: URL
  readonly body: string
  /** Completes if the caller goes away before it has its reply. */
  readonly hungUp: Effect.Effect<void>
}

export interface ServerTls extends KeyPair {
  /** With this, a client must show a certificate that `ca` vouches for, and that has one of any common names given. */
  readonly clients?: { readonly ca: string; readonly names: ReadonlyArray<string> } | undefined
}

export interface Process {
  /** As it was at the start. */
  readonly pod: Pod
  readonly container: Container
  /** The pod's IP. */
  readonly address: string
  /** A folder of this machine that lasts as long as the pod. */
  readonly scratch: string
  /** The image's tag. */
  readonly version: string
  /** Those after the program's own name. */
  readonly args: ReadonlyArray<string>
  readonly env: StringMap
  readonly files: Files
  /** Adds a line to the container's log, where stdout and stderr both go. */
  readonly print: (line: string) => Effect.Effect<void>
  /** Answers HTTP at `host:port` of the pod, until the scope closes. */
  readonly listen: <R>(
    address: string,
    tls: ServerTls | undefined,
    answer: (call: Call) => Effect.Effect<Reply, never, R>,
  ) => Effect.Effect<void, SandboxError, R | Scope.Scope>
  /** Has `server` take connections at `host:port` of the pod. `close` refuses new ones, and the scope ends the rest. */
  readonly accept: (
    address: string,
    server: net.Server,
  ) => Effect.Effect<{ readonly close: Effect.Effect<void> }, SandboxError, Scope.Scope>
  /** For a real process: says which ports it has open at the pod's address, and how its readiness probe went. */
  readonly publish: (ports: ReadonlyArray<number>, ready: boolean) => Effect.Effect<void>
  /** The pod's annotations as they are now. */
  readonly annotations: Effect.Effect<StringMap>
  /** Sets annotations of the pod, for other stand-ins to see. */
  readonly annotate: (annotations: StringMap) => Effect.Effect<void>
  /** Completes on SIGTERM. A program that is still running after the grace period is killed. */
  readonly terminated: Effect.Effect<void>
}

export interface Program<R> {
  /** The last part of the image's name, such as `ticdc`. */
  readonly image: string
  /** Where the program is in that image. */
  readonly path: string
  /** Whether a container of that image runs it. Default: each does. */
  readonly takes?: (container: Container) => boolean
  /** Whether others dial the pod's IP, which is then a loopback address where the ports have their real numbers. */
  readonly hasAddress?: boolean
  /** Gives the exit code. */
  readonly main: (process: Process) => Effect.Effect<number, never, R | Scope.Scope>
}
