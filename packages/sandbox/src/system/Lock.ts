import { createHash } from "node:crypto"
import { realpathSync } from "node:fs"
import * as net from "node:net"
import { Effect, type Scope } from "effect"
import { attempt, cannot, type SandboxError } from "../SandboxError.js"

/**
 * Takes a lock that all processes of this machine share, and says whether it was free. The lock is a socket in
 * Linux's abstract namespace: the kernel releases it when its holder dies, so it is never stale.
 */
export const take = (name: string): Effect.Effect<boolean, SandboxError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<net.Server | undefined, SandboxError>((resume) => {
      const server = net.createServer((socket) => socket.destroy())
      server.once("error", (error: NodeJS.ErrnoException) =>
        resume(error.code === "EADDRINUSE" ? Effect.succeed(undefined) : cannot(`lock ${name}`)(error)),
      )
      const address = `\0infra-sandbox-${createHash("sha256").update(name).digest("hex")}`.padEnd(108, "-")
      server.listen(address, () => resume(Effect.succeed(server)))
    }),
    (server) => Effect.sync(() => server?.close()),
  ).pipe(Effect.map((server) => server !== undefined))

/** The lock of a directory, by whatever path it is reached. */
export const takeDirectory = (directory: string): Effect.Effect<boolean, SandboxError, Scope.Scope> =>
  Effect.flatMap(
    attempt(`find ${directory}`, () => realpathSync(directory)),
    take,
  )
