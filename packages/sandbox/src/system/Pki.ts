import "reflect-metadata"
import { KeyObject, webcrypto } from "node:crypto"
import * as x509 from "@peculiar/x509"
import { Clock, Effect } from "effect"
import { loopback } from "./Sockets.js"

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly cert: string
  readonly key: string
}

export interface Authority {
  /** The authority's own certificate, in PEM. */
  readonly cert: string
  /** A certificate for a server on 127.0.0.1. */
  readonly server: Effect.Effect<KeyPair>
  /** A certificate that an API server reads as this user in this group. */
  readonly client: (user: string, group: string, notAfter: Date) => Effect.Effect<KeyPair>
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }
const minute = 60_000
const year = 365 * 24 * 60 * minute

const newKeys = Effect.promise(() => webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]))
/** In SEC 1, since kube-apiserver finds no public key in an elliptic-curve key in PKCS #8. */
const pemOf = (key: webcrypto.CryptoKey): string =>
  KeyObject.from(key).export({ type: "sec1", format: "pem" }).toString()

/** A new private key, in PEM. */
export const privateKey: Effect.Effect<string> = Effect.map(newKeys, (keys) => pemOf(keys.privateKey))

/** A new authority. Its key never leaves this process. */
export const authority = (name: string): Effect.Effect<Authority> =>
  Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const keys = yield* newKeys
    const common = { signingAlgorithm: algorithm, notBefore: new Date(now - minute), notAfter: new Date(now + year) }
    const root = yield* Effect.promise(() =>
      x509.X509CertificateGenerator.createSelfSigned({
        ...common,
        name: [{ CN: [`${name} authority`] }],
        keys,
        extensions: [
          new x509.BasicConstraintsExtension(true, undefined, true),
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        ],
      }),
    )

    const issue = (subject: x509.JsonName, extensions: Array<x509.Extension>, notAfter = common.notAfter) =>
      Effect.gen(function* () {
        const { publicKey, privateKey } = yield* newKeys
        const signer = { issuer: root.subjectName, signingKey: keys.privateKey }
        const certificate = yield* Effect.promise(() =>
          x509.X509CertificateGenerator.create({ ...common, ...signer, subject, publicKey, extensions, notAfter }),
        )
        return { cert: `${certificate.toString("pem")}\n`, key: pemOf(privateKey) }
      })
    const usage = (purpose: x509.ExtendedKeyUsage) => new x509.ExtendedKeyUsageExtension([purpose])

    return {
      cert: `${root.toString("pem")}\n`,
      server: issue(
        [{ CN: [name] }],
        [
          usage(x509.ExtendedKeyUsage.serverAuth),
          new x509.SubjectAlternativeNameExtension([{ type: "ip", value: loopback }]),
        ],
      ),
      client: (user, group, notAfter) =>
        issue([{ O: [group] }, { CN: [user] }], [usage(x509.ExtendedKeyUsage.clientAuth)], notAfter),
    }
  })
