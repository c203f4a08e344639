import { Crd, Field, type Kind } from "@infra/core"
import { Fields, Quantity } from "@infra/core/internal"
import { Schema } from "effect"
import { common } from "./Common.js"

export const TiDBServerTemplate = Crd.define({
  ...common,
  kind: "TiDBServerTemplate",
  scope: "Cluster",
  description: "What the TiDB pods of a TiDBPool are like. Their image and version are the pool's Cluster's.",
  spec: Schema.Struct({
    cpu: Field.required(Quantity.Quantity, "The cores that each pod requests, and is limited to."),
    memory: Field.required(Quantity.Quantity, "Its memory."),
    resize: Field.optional(
      Schema.Struct({
        maxCpu: Field.required(Quantity.Quantity, "The most cores."),
        maxMemory: Field.required(Quantity.Quantity, "The most memory."),
      }),
      "Lets a busy pod grow in place, up to these. It needs Kubernetes 1.33.",
    ),
    config: Field.optional(
      Schema.Record({ key: Schema.String, value: Schema.Unknown }),
      "Settings, nested as in TiDB's TOML file, on top of the cluster config's. Those that keep tenants apart are refused.",
    ),
  }),
  columns: [{ name: "CPU", jsonPath: ".spec.cpu" }, { name: "Memory", jsonPath: ".spec.memory" }, Fields.phaseColumn],
})
export interface TiDBServerTemplate extends Kind.Type<typeof TiDBServerTemplate> {}
