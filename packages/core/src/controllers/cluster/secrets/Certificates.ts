import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  randomBytes,
  sign,
} from "node:crypto"
import { isIP } from "node:net"
import { Effect } from "effect"
import ipaddr from "ipaddr.js"
import * as Der from "./Der.js"

// Node makes the keys and the signatures, and this lays out the fields of RFC 5280 between them.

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

const curve = "prime256v1"
/** The length of a point on it, with which a SubjectPublicKeyInfo ends. */
const pointBytes = 65

const oids = {
  ecdsaWithSha256: Der.oid("1.2.840.10045.4.3.2"),
  commonName: Der.oid("2.5.4.3"),
  subjectKeyIdentifier: Der.oid("2.5.29.14"),
  keyUsage: Der.oid("2.5.29.15"),
  subjectAltName: Der.oid("2.5.29.17"),
  basicConstraints: Der.oid("2.5.29.19"),
  authorityKeyIdentifier: Der.oid("2.5.29.35"),
  extendedKeyUsage: Der.oid("2.5.29.37"),
  serverAuth: Der.oid("1.3.6.1.5.5.7.3.1"),
  clientAuth: Der.oid("1.3.6.1.5.5.7.3.2"),
}

const usages = { digitalSignature: Der.bits(Buffer.from([0x80]), 7), keyCertSign: Der.bits(Buffer.from([0x04]), 2) }

/** One key in each form that is needed. Reading PEM takes longer than signing, so it is done once. */
interface Keys {
  readonly pem: string
  readonly spki: Buffer
  readonly object: KeyObject
}

const keysOf = (pem?: string): Keys => {
  const object = pem ? createPrivateKey(pem) : generateKeyPairSync("ec", { namedCurve: curve }).privateKey
  if (pem && object.asymmetricKeyDetails?.namedCurve !== curve)
    throw new Error("A CA's key must be an ECDSA key on P-256")
  const spki = createPublicKey(object).export({ type: "spki", format: "der" })
  return { pem: pem || object.export({ type: "pkcs8", format: "pem" }).toString(), spki, object }
}

const identifierOf = ({ spki }: Keys): Buffer => hash("sha1", spki.subarray(-pointBytes), "buffer")

/** A CA that is ready to sign. */
export interface Issuer {
  readonly name: string
  readonly keys: Keys
}

/** With the `key` of an earlier CA of this name, each vouches for what the other signed. Without, it gets a new one. */
export const issuer = (name: string, key: string | undefined): Issuer => ({ name, keys: keysOf(key) })

const nameOf = (name: string) => Der.sequence(Der.setOfOne(Der.sequence(oids.commonName, Der.text(name))))

const extension = (id: Buffer, value: Buffer) => Der.sequence(id, Der.octets(value))
const critical = (id: Buffer, value: Buffer) => Der.sequence(id, Der.yes, Der.octets(value))

const issue = ({ name, notBefore, notAfter }: Request, keys: Keys, by: Issuer, extensions: Array<Buffer>): KeyPair => {
  const algorithm = Der.sequence(oids.ecdsaWithSha256)
  const body = Der.sequence(
    Der.explicit(0, Der.integer([2])),
    // The first byte keeps the serial number positive, and free of leading zeros.
    Der.integer([1, ...randomBytes(16)]),
    algorithm,
    nameOf(by.name),
    Der.sequence(Der.time(notBefore), Der.time(notAfter)),
    nameOf(name),
    keys.spki,
    Der.explicit(3, Der.sequence(...extensions)),
  )
  const signed = Der.sequence(body, algorithm, Der.bits(sign("sha256", body, by.keys.object)))
  const lines = signed.toString("base64").replace(/.{1,64}/g, "$&\n")
  return { certificate: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`, key: keys.pem }
}

/** The CA's own certificate. */
export const authority = (period: Omit<Request, "name">, self: Issuer): Effect.Effect<KeyPair> =>
  Effect.sync(() =>
    issue({ ...period, name: self.name }, self.keys, self, [
      // A CA, with none below it.
      critical(oids.basicConstraints, Der.sequence(Der.yes, Der.integer([0]))),
      critical(oids.keyUsage, usages.keyCertSign),
      extension(oids.subjectKeyIdentifier, Der.octets(identifierOf(self.keys))),
    ]),
  )

export interface Purpose {
  /** What it serves as; none for a mere client. */
  readonly hosts: ReadonlyArray<string>
  readonly client: boolean
}

const alternativeOf = (host: string) =>
  isIP(host) ? Der.implicit(7, Buffer.from(ipaddr.parse(host).toByteArray())) : Der.implicit(2, Buffer.from(host))

export const leaf = (request: Request & Purpose, by: Issuer): Effect.Effect<KeyPair> =>
  Effect.sync(() => {
    const serves = request.hosts.length > 0
    const purposes = [...(serves ? [oids.serverAuth] : []), ...(request.client ? [oids.clientAuth] : [])]
    return issue(request, keysOf(), by, [
      critical(oids.keyUsage, usages.digitalSignature),
      extension(oids.extendedKeyUsage, Der.sequence(...purposes)),
      ...(serves ? [extension(oids.subjectAltName, Der.sequence(...request.hosts.map(alternativeOf)))] : []),
      extension(oids.authorityKeyIdentifier, Der.sequence(Der.implicit(0, identifierOf(by.keys)))),
    ])
  })
