import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, webcrypto } from "node:crypto"
import { isIP } from "node:net"
import { Effect } from "effect"

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly certificate: string
  readonly key: string
}

export interface Request {
  readonly name: string
  readonly notBefore: Date
  readonly notAfter: Date
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }

// Loaded on first use: it is large, and needs a global polyfill that other users of this package can do without.
const library = async () => {
  await import("reflect-metadata")
  return import("@peculiar/x509")
}
type Library = Awaited<ReturnType<typeof library>>

/** One key in each form that is needed. Reading PEM takes longer than signing, so it is done once. */
interface Keys {
  readonly pem: string
  readonly spki: Buffer
  readonly object: KeyObject
}

const keysOf = (pem?: string): Keys => {
  const object = pem ? createPrivateKey(pem) : generateKeyPairSync("ec", algorithm).privateKey
  const spki = createPublicKey(object).export({ type: "spki", format: "der" })
  return { pem: pem || object.export({ type: "pkcs8", format: "pem" }).toString(), spki, object }
}

/** A CA that is ready to sign. */
export interface Issuer {
  readonly name: string
  readonly keys: Keys
}

/** With the `key` of an earlier CA of this name, each vouches for what the other signed. Without, it gets a new one. */
export const issuer = (name: string, key: string | undefined): Issuer => ({ name, keys: keysOf(key) })

const sign = (
  { name, notBefore, notAfter }: Request,
  keys: Keys,
  by: Issuer,
  extensionsOf: (x509: Library) => Promise<Array<InstanceType<Library["Extension"]>>>,
) =>
  Effect.promise(async () => {
    const x509 = await library()
    const certificate = await x509.X509CertificateGenerator.create({
      notBefore,
      notAfter,
      subject: [{ CN: [name] }],
      issuer: [{ CN: [by.name] }],
      publicKey: keys.spki,
      signingKey: await webcrypto.subtle.importKey("jwk", by.keys.object.export({ format: "jwk" }), algorithm, false, [
        "sign",
      ]),
      signingAlgorithm: algorithm,
      extensions: await extensionsOf(x509),
    })
    return { certificate: `${certificate.toString("pem")}\n`, key: keys.pem }
  })

/** The CA's own certificate. */
export const authority = (period: Omit<Request, "name">, self: Issuer): Effect.Effect<KeyPair> =>
  sign({ ...period, name: self.name }, self.keys, self, async (x509) => [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    await x509.SubjectKeyIdentifierExtension.create(self.keys.spki),
  ])

export interface Purpose {
  /** What it serves as; none for a mere client. */
  readonly hosts: ReadonlyArray<string>
  readonly client: boolean
}

export const leaf = (request: Request & Purpose, by: Issuer): Effect.Effect<KeyPair> =>
  sign(request, keysOf(), by, async (x509) => {
    const { serverAuth, clientAuth } = x509.ExtendedKeyUsage
    const names = request.hosts.map((value) => ({ type: isIP(value) ? ("ip" as const) : ("dns" as const), value }))
    const serves = names.length > 0
    return [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([...(serves ? [serverAuth] : []), ...(request.client ? [clientAuth] : [])]),
      ...(serves ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      await x509.AuthorityKeyIdentifierExtension.create(by.keys.spki),
    ]
  })
