import "reflect-metadata"
import { createPrivateKey, generateKeyPairSync, X509Certificate } from "node:crypto"
import { it } from "@effect/vitest"
import * as x509 from "@peculiar/x509"
import { Effect } from "effect"
import { expect } from "vitest"
import * as Certificates from "../src/controllers/cluster/secrets/Certificates.js"

const period = { notBefore: new Date("2049-12-31T23:59:59Z"), notAfter: new Date("2050-01-01T00:00:00Z") }
const hosts = ["*.db-pd-peer", `${"a".repeat(60)}.`.repeat(3).concat("svc"), "127.0.0.1", "::1"]
const encoded = (extensions) => extensions.map((extension) => extension.toString("hex"))

it.effect("OpenSSL accepts our certificates, and another library would have written the same extensions", () =>
  Effect.gen(function* () {
    const issuer = Certificates.issuer("the CA", undefined)
    const ca = yield* Certificates.authority(period, issuer)
    const leaf = yield* Certificates.leaf({ name: "db", ...period, hosts, client: true }, issuer)
    const [parent, child] = [ca, leaf].map(({ certificate }) => new X509Certificate(certificate))
    expect([parent.ca, child.ca, child.subject, child.issuer]).toEqual([true, false, "CN=db", "CN=the CA"])
    expect([child.validFrom, child.validTo].map((time) => new Date(time))).toEqual(Object.values(period))
    for (const one of [parent, child]) expect(one.checkIssued(parent) && one.verify(parent.publicKey)).toBe(true)
    expect(child.checkPrivateKey(createPrivateKey(leaf.key))).toBe(true)
    expect(child.serialNumber).not.toBe(parent.serialNumber)

    const [read, readLeaf] = [ca, leaf].map(({ certificate }) => new x509.X509Certificate(certificate))
    expect(encoded(read.extensions)).toEqual(
      encoded([
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        yield* Effect.promise(() => x509.SubjectKeyIdentifierExtension.create(read.publicKey)),
      ]),
    )
    expect(encoded(readLeaf.extensions)).toEqual(
      encoded([
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
        new x509.SubjectAlternativeNameExtension(hosts.map((value, i) => ({ type: i < 2 ? "dns" : "ip", value }))),
        yield* Effect.promise(() => x509.AuthorityKeyIdentifierExtension.create(read.publicKey)),
      ]),
    )
  }),
)

it("a CA's key of another type is refused", () => {
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" })
  expect(() => Certificates.issuer("the CA", key)).toThrow("P-256")
})
