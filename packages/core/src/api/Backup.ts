import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { Duration } from "./Duration.js"
import { clusterColumn, common, Name, phaseColumn } from "./Fields.js"

export const Backup = Crd.define({
  ...common,
  kind: "Backup",
  description: "A snapshot of a Cluster, which can outlive it.",
  spec: Schema.Struct({
    clusterName: Field.required(Field.immutable(Name), "The Cluster, in this namespace. Cannot be changed."),
    deletionPolicy: Field.withDefault(
      Schema.Literal("Retain", "Delete"),
      "Retain",
      "Whether the files go when this object does.",
    ),
    retention: Field.optional(Duration, "How long after it is taken this object is deleted. Default: never."),
  }),
  status: Schema.Struct({ version: Field.optional(Schema.String, "The TiDB version that it was taken from.") }),
  columns: [clusterColumn, { name: "Version", jsonPath: ".status.version" }, phaseColumn],
})
export interface Backup extends Kind.Type<typeof Backup> {}
