import { X509Certificate } from "node:crypto"
import { expect } from "@effect/vitest"
import { Secret, secretData, secretValue } from "@infra/core"
import { Gateway } from "@infra/gateway"
import { TiDBPool } from "@infra/serverless"
import { TestClock } from "effect"
import { withSpec } from "../../core/test/support/Examples.js"
import { messageOf, remove, stateOf, statusOf } from "../../core/test/support/Jobs.js"
import { after, all, kinds, named } from "../../core/test/support/Running.js"
import { Deployment } from "../../serverless/test/support/StandIns.js"
import { examples, open, secretOf, story, withTenant } from "../../serverless/test/support/Tier.js"

const general = { name: "general" }

story("a new hostname reaches the certificate and the tenants, under the same CA", withTenant(), function* ({ world }) {
  const ca = secretValue(yield* secretOf(), "ca.crt")
  yield* after(world.patch(Gateway, general, { spec: { hostname: "db.example.com" } }))
  const secret = yield* secretOf()
  expect(["host", "http-host", "ca.crt"].map((key) => secretValue(secret, key))).toEqual([
    "db.example.com",
    "http-db.example.com",
    ca,
  ])
  const leaf = new X509Certificate(secretValue(yield* named(Secret, "gateway-tls"), "tls.crt"))
  expect([leaf.checkHost("http-db.example.com"), leaf.verify(new X509Certificate(ca).publicKey)]).toEqual([
    "http-db.example.com",
    true,
  ])
  expect(ca).not.toBe(secretValue(yield* named(Secret, "db-ca"), "tls.crt"))
})

story("ranges narrow both the Service and the policy, and the HTTP door can be closed", open(), function* ({ world }) {
  const ranges = function* () {
    const [service, policy] = [
      yield* named(kinds.Service, "gateway-mysql"),
      yield* named(kinds.NetworkPolicy, "gateway"),
    ]
    return [service.spec.loadBalancerSourceRanges, policy.spec.ingress[0].from?.[0].ipBlock.cidr]
  }
  yield* after(world.patch(Gateway, general, { spec: { allowedCidrs: ["10.1.0.0/16"] } }))
  expect(yield* ranges()).toEqual([["10.1.0.0/16"], "10.1.0.0/16"])
  yield* after(world.patch(Gateway, general, { spec: { allowedCidrs: null, http: { replicas: 0 } } }))
  expect(yield* ranges()).toEqual([undefined, undefined])
  expect([
    (yield* all(Deployment)).length,
    yield* named(kinds.Service, "gateway-http"),
    (yield* statusOf(TiDBPool, "general")).endpoint.httpHost,
  ]).toEqual([1, undefined, undefined])
})

story("a given certificate is followed, and the token is renewed long before it ends", open(), function* ({ world }) {
  const given = (text) =>
    world.apply(Secret, { metadata: { name: "public" }, data: secretData({ "tls.crt": text, "tls.key": "key" }) })
  yield* after(
    world.patch(Gateway, general, {
      spec: { http: { certificateSecretRef: { namespace: "default", name: "public" } } },
    }),
  )
  expect(yield* stateOf(Gateway, "general")).toBe("Failed SecretNotFound")
  for (const text of ["first", "renewed"]) {
    yield* after(given(text))
    expect(secretValue(yield* named(Secret, "gateway-http-tls"), "tls.crt")).toBe(text)
  }
  const { resourceVersion } = (yield* named(Secret, "gateway-credentials")).metadata
  yield* TestClock.adjust("6 hours")
  expect((yield* named(Secret, "gateway-credentials")).metadata.resourceVersion).not.toBe(resourceVersion)
})

story(
  "a second Gateway of a pool is refused, and its deletion takes nothing of the first's",
  open(),
  function* ({ world }) {
    yield* after(world.apply(Gateway, { ...withSpec(examples.gateway, {}), metadata: { name: "another" } }))
    expect(yield* messageOf(Gateway, "another")).toContain("has the Gateway general already")
    yield* after(remove(Gateway, "another"))
    expect([(yield* all(Deployment)).length, (yield* statusOf(TiDBPool, "general")).endpoint.gateway]).toEqual([
      2,
      "general",
    ])
  },
)
