import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { AccountId, common, phaseColumn, SecretRef } from "./Fields.js"

const AssumeRole = Schema.Struct({
  role: Field.required(Schema.String.pipe(Schema.maxLength(2048)), "The role to act as; on AWS, its ARN."),
  externalId: Field.optional(Schema.String.pipe(Schema.maxLength(1224)), "The external id that the role asks for."),
})

export const Account = Crd.define({
  ...common,
  kind: "Account",
  scope: "Cluster",
  description:
    "A cloud account, and how to act in it. With neither a Secret nor a role, the host's own credentials are used.",
  spec: Schema.Struct({
    cloud: Field.required(Field.immutable(Schema.Literal("aws", "gcp")), "The cloud. Cannot be changed."),
    id: Field.required(
      Field.immutable(AccountId),
      "The AWS account id, in quotes, or the GCP project id. Cannot be changed.",
    ),
    secretRef: Field.optional(
      SecretRef,
      "A Secret with credentials; on AWS, accessKeyID and secretAccessKey. It is kept until the Account is gone.",
    ),
    assumeRole: Field.optional(AssumeRole, "A role to assume, starting from the Secret's credentials or the host's."),
  }).pipe(
    Field.rule("self.cloud != 'aws' || self.id.matches('^[0-9]{12}$')", "an AWS account id has twelve digits"),
    Field.rule(
      "self.cloud != 'gcp' || self.id.matches('^[a-z][-a-z0-9]{4,28}[a-z0-9]$')",
      "a GCP project id has 6 to 30 lower-case letters, digits and hyphens, and starts with a letter",
    ),
  ),
  columns: [{ name: "Cloud", jsonPath: ".spec.cloud" }, { name: "Id", jsonPath: ".spec.id" }, phaseColumn],
})
export interface Account extends Kind.Type<typeof Account> {}
