import { readFile } from "node:fs/promises"
import * as path from "node:path"
import { createSecureContext } from "node:tls"
import { messageOf, Reread } from "@infra/core/internal/light"
import { Data, Effect } from "effect"

export class CertificateError extends Data.TaggedError("CertificateError")<{ readonly message: string }> {}

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly cert: string
  readonly key: string
}

/** Reads `tls.crt` and `tls.key` by path, as a mounted Secret changes by swapping a link, and checks that they match. */
export const read = (directory: string): Effect.Effect<KeyPair, CertificateError> =>
  Effect.tryPromise({
    try: async () => {
      const text = (name: string) => readFile(path.join(directory, name), "utf8")
      const pair = { cert: await text("tls.crt"), key: await text("tls.key") }
      if (!pair.cert.trim() || !pair.key.trim()) throw new Error("a file is empty")
      createSecureContext(pair)
      return pair
    },
    catch: (error) =>
      new CertificateError({ message: `cannot use tls.crt and tls.key in ${directory}: ${messageOf(error)}` }),
  })

/** Calls `use` with each new pair, for ever. One that is unreadable, or only half replaced, leaves the last in service. */
export const follow = (
  reread: Effect.Effect<KeyPair, CertificateError>,
  first: KeyPair,
  use: (pair: KeyPair) => void,
): Effect.Effect<never> =>
  Reread.onChange(reread, first, (pair) => {
    use(pair)
    return Effect.logInfo("Loaded a new serving certificate")
  })
