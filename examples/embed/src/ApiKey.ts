import { Crd, Field, type Kind } from "@infra/core"
import { Schema } from "effect"

const Scope = Schema.Literal("read", "write", "admin")

export const ApiKey = Crd.define({
  apiVersion: "keys.example.com/v1",
  kind: "ApiKey",
  description: "A token that the gateway accepts.",
  spec: Schema.Struct({
    scopes: Field.required(Schema.Array(Scope).pipe(Schema.minItems(1), Field.set), "What the token may do."),
    team: Field.optional(Schema.String, "Who answers for it. Default: the namespace."),
  }),
  status: Schema.Struct({ secretName: Field.optional(Schema.String, "The Secret that holds the token.") }),
  columns: [{ name: "Scopes", jsonPath: ".spec.scopes" }],
})
export type ApiKey = Kind.Type<typeof ApiKey>
