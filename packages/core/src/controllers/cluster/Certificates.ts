import { createPrivateKey, KeyObject, webcrypto } from "node:crypto"
import { Clock, Effect } from "effect"

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly certificate: string
  readonly key: string
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }
const day = 86_400_000

// Loaded on first use: it is large, and needs a global polyfill that other users of this package can do without.
const library = async () => {
  await import("reflect-metadata")
  return import("@peculiar/x509")
}

const newKeys = () => webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"])

const pemOf = (key: webcrypto.CryptoKey) => KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString()

/** Starts a day early, for clocks that are behind. */
const validity = Effect.map(Clock.currentTimeMillis, (now) => ({
  notBefore: new Date(now - day),
  notAfter: new Date(now + 3650 * day),
}))

export const newAuthority = (commonName: string): Effect.Effect<KeyPair> =>
  Effect.flatMap(validity, (period) =>
    Effect.promise(async () => {
      const [x509, keys] = await Promise.all([library(), newKeys()])
      const certificate = await x509.X509CertificateGenerator.createSelfSigned({
        ...period,
        keys,
        name: [{ CN: [commonName] }],
        signingAlgorithm: algorithm,
        extensions: [
          new x509.BasicConstraintsExtension(true, 0, true),
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
          await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
        ],
      })
      return { certificate: `${certificate.toString("pem")}\n`, key: pemOf(keys.privateKey) }
    }),
  )

export const newServer = (authority: KeyPair, hosts: readonly [string, ...Array<string>]): Effect.Effect<KeyPair> =>
  Effect.flatMap(validity, (period) =>
    Effect.promise(async () => {
      const [x509, keys] = await Promise.all([library(), newKeys()])
      const issuer = new x509.X509Certificate(authority.certificate)
      const der = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" })
      const certificate = await x509.X509CertificateGenerator.create({
        ...period,
        subject: [{ CN: [hosts[0]] }],
        issuer: issuer.subjectName,
        publicKey: keys.publicKey,
        signingKey: await webcrypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
        signingAlgorithm: algorithm,
        extensions: [
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: "dns", value }))),
          await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
        ],
      })
      return { certificate: `${certificate.toString("pem")}\n`, key: pemOf(keys.privateKey) }
    }),
  )
