import type { Kind } from "@infra/core/kube"
import { Crd, Field } from "@infra/core/runtime"
import { Schema } from "effect"

/** The kind that every contender reconciles. `peers/controller-runtime/api` has it in Go. */
export const Parent = Crd.define({
  apiVersion: "bench.example.com/v1",
  kind: "Parent",
  description: "Settings that are published as a ConfigMap.",
  spec: Schema.Struct({
    image: Field.required(Schema.String, "What is to run."),
    replicas: Field.required(Schema.Int, "How many of it."),
    message: Field.required(Schema.String, "What it is to say."),
  }),
  status: Schema.Struct({ configMap: Field.optional(Schema.String, "Where the settings were published.") }),
})
export type Parent = Kind.Type<typeof Parent>

export const finalizer = "bench.example.com/parent"

/** What a Parent's ConfigMap must hold. */
export const settingsOf = ({ image, replicas, message }: Parent["spec"]): Record<string, string> => ({
  image,
  replicas: `${replicas}`,
  message,
})
