import { Crd, Field, type Kind } from "@infra/core"
import { Fields, Quantity } from "@infra/core/internal"
import { common, poolColumn, poolField } from "@infra/serverless/internal"
import { Schema } from "effect"

const replicas = (least: number, text: string) =>
  Field.withDefault(Schema.Int.pipe(Schema.between(least, 100)), 2, text)

export const Gateway = Crd.define({
  ...common,
  apiVersion: "gateway.pingcap.com/v1alpha1",
  kind: "Gateway",
  scope: "Cluster",
  description: "The way in to a TiDBPool's tenants: a MySQL door and an HTTP door, each behind a load balancer.",
  spec: Schema.Struct({
    pool: poolField,
    reach: Field.withDefault(
      Field.immutable(Schema.Literal("Private", "Public")),
      "Private",
      "Whether it is open to the Network and its peers, or to the internet. Cannot be changed.",
    ),
    allowedCidrs: Field.optional(
      Schema.Array(Fields.CidrText).pipe(Schema.minItems(1), Schema.maxItems(60), Field.set),
      "The IPv4 ranges that may connect. Required if it is Public. Default: all that can reach it.",
    ),
    hostname: Field.optional(
      Fields.LongName.pipe(Schema.maxLength(240)),
      "A name that you point at the MySQL door's address, with http- before it for the HTTP door's. Default: the addresses themselves.",
    ),
    mysql: Field.withDefault(
      Schema.Struct({
        replicas: replicas(1, "How many pods."),
        backendTls: Field.withDefault(
          Schema.Boolean,
          true,
          "With false it speaks to TiDB pods in the clear, for half the memory. Only for a network that encrypts by itself.",
        ),
      }),
      {},
      "The MySQL door, on port 4000.",
    ),
    http: Field.withDefault(
      Schema.Struct({
        replicas: replicas(0, "How many pods. With 0 there is no such door."),
        certificateSecretRef: Field.optional(
          Fields.SecretRef,
          "A Secret with tls.crt and tls.key, for clients that can trust only public CAs. Default: one from the Gateway's own CA.",
        ),
      }),
      {},
      "The HTTP door, on port 443.",
    ),
    cpu: Field.withDefault(
      Quantity.Quantity,
      "500m",
      "The cores that each pod requests. One pod uses about one at most.",
    ),
    memory: Field.withDefault(Quantity.Quantity, "1Gi", "The memory that each pod requests, and is limited to."),
  }).pipe(Field.rule("self.reach != 'Public' || has(self.allowedCidrs)", "a Public Gateway needs allowedCidrs")),
  status: Schema.Struct({
    instanceId: Fields.instanceId,
    mysqlAddress: Field.optional(Schema.String, "The MySQL door's load balancer."),
    httpAddress: Field.optional(Schema.String, "The HTTP door's."),
    cloudResources: Fields.cloudResources,
  }),
  columns: [
    poolColumn,
    { name: "Reach", jsonPath: ".spec.reach" },
    { name: "Address", jsonPath: ".status.mysqlAddress" },
    Fields.phaseColumn,
  ],
})
export interface Gateway extends Kind.Type<typeof Gateway> {}
