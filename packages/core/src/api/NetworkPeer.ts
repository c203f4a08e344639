import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { AccountId, CidrText, common, Name, phaseColumn } from "./Fields.js"

const External = Schema.Struct({
  account: Field.required(AccountId, "The customer's AWS account id, in quotes, or GCP project id."),
  region: Field.required(Name, "The VPC's region."),
  vpc: Field.required(Name, "The VPC's id, or on GCP its name."),
  cidr: Field.required(CidrText, "The VPC's IPv4 range."),
})

export const NetworkPeer = Crd.define({
  ...common,
  kind: "NetworkPeer",
  description: "A peering of a Network with another Network, or with a customer's VPC.",
  spec: Schema.Struct({
    source: Field.required(Name, "The Network, in this namespace."),
    target: Field.optional(Name, "The other Network, in this namespace and on the same cloud."),
    external: Field.optional(External, "A customer's VPC, in place of a target."),
  }).pipe(
    Field.rule("has(self.target) != has(self.external)", "give either target or external"),
    Field.rule("!has(self.target) || self.target != self.source", "a Network cannot be peered with itself"),
    Field.immutable,
  ),
  columns: [
    { name: "Source", jsonPath: ".spec.source" },
    { name: "Target", jsonPath: ".spec.target" },
    { name: "External", jsonPath: ".spec.external.vpc" },
    phaseColumn,
  ],
})
export interface NetworkPeer extends Kind.Type<typeof NetworkPeer> {}
