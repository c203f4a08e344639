import { constants, createPrivateKey, hkdfSync, X509Certificate } from "node:crypto"
import type { Socket } from "node:net"
import * as path from "node:path"
import { createSecureContext, type SecureContext, TLSSocket, type TLSSocketOptions } from "node:tls"
import { Effect, type Scope } from "effect"
import * as Mounted from "../Mounted.js"
import type { StartError } from "../StartError.js"
import { ignore } from "./Sockets.js"

/** A certificate that this process serves or has served. */
export interface Certificate {
  readonly context: SecureContext
  readonly fingerprint: string
  /** Known to whoever has the private key, and so to all replicas. It tells nothing about that key. */
  readonly secret: Buffer
}

/** The one in service, and the one that it replaced. */
export type Certificates = () => readonly [Certificate, ...Array<Certificate>]

const certificateOf = (cert: string, key: string): Certificate => {
  const material = createPrivateKey(key).export({ type: "pkcs8", format: "der" })
  return {
    context: createSecureContext({ cert, key, secureOptions: constants.SSL_OP_NO_RENEGOTIATION }),
    fingerprint: new X509Certificate(cert).fingerprint256,
    secret: Buffer.from(hkdfSync("sha256", material, "", "infra-provider gateway replicas", 32)),
  }
}

/** Follows `tls.crt` and `tls.key`. */
export const follow = (directory: string): Effect.Effect<Certificates, StartError, Scope.Scope> =>
  Effect.suspend(() => {
    let known: ReadonlyArray<Certificate> = []
    return Mounted.follow([path.join(directory, "tls.crt"), path.join(directory, "tls.key")], (cert, key) => {
      const next = certificateOf(cert, key)
      const both = [next, ...known.filter(({ fingerprint }) => fingerprint !== next.fingerprint).slice(0, 1)] as const
      known = both
      return both
    })
  })

/** Starts TLS as the server. */
export const secure = (certificates: Certificates, socket: Socket, options?: TLSSocketOptions): TLSSocket =>
  new TLSSocket(socket, { ...options, isServer: true, secureContext: certificates()[0].context })
    .on("error", ignore)
    .on("_tlsError", destroy)

/** A TLS socket that no `tls.Server` made reports a bad record only as `_tlsError`, and would stay open. */
function destroy(this: Socket): void {
  this.destroy()
}
