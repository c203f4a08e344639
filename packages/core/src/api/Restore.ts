import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { clusterColumn, common, Name, phaseColumn } from "./Fields.js"

export const Restore = Crd.define({
  ...common,
  kind: "Restore",
  description: "A Backup, or a point in time after one, loaded into a Cluster. Its spec cannot be changed.",
  spec: Schema.Struct({
    clusterName: Field.required(Name, "The Cluster to load, in this namespace."),
    backupName: Field.required(Name, "The Backup, in this namespace. It must not be of a newer TiDB than the Cluster."),
    pointInTime: Field.optional(Field.Timestamp, "A later moment to reach, from the log of the Backup's Cluster."),
  }).pipe(Field.immutable),
  columns: [clusterColumn, { name: "Backup", jsonPath: ".spec.backupName" }, phaseColumn],
})
export interface Restore extends Kind.Type<typeof Restore> {}
