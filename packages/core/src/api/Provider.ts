import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { common, LongName, Name, phaseColumn, SecretRef } from "./Fields.js"
import { Selector } from "./Selector.js"

const Gardener = Schema.Struct({
  cloudProfile: Field.required(LongName, "The CloudProfile of new Shoots."),
  kubernetesVersion: Field.required(
    Schema.String.pipe(Schema.maxLength(16), Schema.pattern(/^[0-9]+\.[0-9]+(\.[0-9]+)?$/)),
    'The Kubernetes version of new Shoots, in quotes: "1.34".',
  ),
  secretRef: Field.optional(SecretRef, "Cloud credentials for Gardener. Each Network gets a copy in the garden."),
  credentialsBindingName: Field.optional(LongName, "A CredentialsBinding that is in the garden already."),
  principal: Field.optional(
    Schema.String.pipe(Schema.minLength(1), Schema.maxLength(2048)),
    "Who the CredentialsBinding acts as; on AWS, an ARN. Encrypted Clusters need it, unless secretRef is given.",
  ),
  managedIssuer: Field.optional(
    Schema.Boolean,
    "Whether new Shoots get a public token issuer. Set it to false for a garden without a discovery server. Default: true.",
  ),
}).pipe(
  Field.rule(
    "has(self.secretRef) != has(self.credentialsBindingName)",
    "give either secretRef or credentialsBindingName",
  ),
)

export const Provider = Crd.define({
  ...common,
  kind: "Provider",
  scope: "Cluster",
  description: "A ProviderType in an Account, and the namespaces that may use it.",
  spec: Schema.Struct({
    type: Field.required(Field.immutable(Name), "The ProviderType. Cannot be changed."),
    account: Field.required(Field.immutable(Name), "The Account. Cannot be changed."),
    allowedNamespaces: Field.required(Selector, "Selects the namespaces that may create Networks; {} selects all."),
    gardener: Field.optional(Gardener, "How Shoots are made. Required when the type's data plane is gardener."),
  }),
  columns: [{ name: "Type", jsonPath: ".spec.type" }, { name: "Account", jsonPath: ".spec.account" }, phaseColumn],
})
export interface Provider extends Kind.Type<typeof Provider> {}
