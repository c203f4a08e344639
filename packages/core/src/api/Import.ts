import { Schema } from "effect"
import type * as Kind from "../kube/Kind.js"
import * as Crd from "../runtime/Crd.js"
import * as Field from "../runtime/Field.js"
import { cloudResources, clusterColumn, common, LocalSecretRef, Name, phaseColumn, TableFilter, Uri } from "./Fields.js"
import { JobStatus } from "./JobStatus.js"
import { Quantity } from "./Quantity.js"

const Mark = Schema.String.pipe(Schema.maxLength(16))

const Csv = Schema.Struct({
  separator: Field.withDefault(Mark.pipe(Schema.minLength(1)), ",", "What stands between two fields."),
  quote: Field.withDefault(Mark, '"', "What encloses a field; empty for nothing."),
  header: Field.withDefault(Schema.Boolean, true, "Whether each file's first row names the columns."),
  nullValue: Field.withDefault(Mark, "\\N", "The text that stands for NULL."),
  backslashEscape: Field.withDefault(Schema.Boolean, true, "Whether a backslash escapes the next character."),
  terminator: Field.optional(Mark, "What ends a row. Default: LF or CRLF."),
  notNull: Field.optional(Schema.Boolean, "Whether nullValue is text like any other, so that no field is NULL."),
  columnsByPosition: Field.optional(
    Schema.Boolean,
    "Whether the header is skipped and fields fill the columns in order. Otherwise it names the columns.",
  ),
  trimLastSeparator: Field.optional(Schema.Boolean, "Whether each row ends with a separator that starts no field."),
  characterSet: Field.optional(
    Schema.Literal("utf8mb4", "GB18030", "GBK", "latin1"),
    "What the files are converted from. Default: their bytes are taken as they are.",
  ),
})

const Identifier = Schema.String.pipe(Schema.minLength(1), Schema.maxLength(64))

const Route = Schema.Struct({
  files: Field.required(
    Schema.String.pipe(Schema.minLength(1), Schema.maxLength(256)),
    "Paths below the URI. * and ? stand for any characters within a folder, and ** for any folders.",
  ),
  database: Field.required(Identifier, "The database that they go into."),
  table: Field.required(Identifier, "The table."),
})

export const sourceFields = {
  uri: Field.required(Uri, "The folder that holds the files: s3://bucket/prefix/ on AWS, gs://bucket/prefix/ on GCP."),
  format: Field.required(Schema.Literal("CSV", "SQL", "Parquet", "AuroraSnapshot"), "What the files are."),
  csv: Field.optional(Csv, "How CSV files are written."),
  routes: Field.optional(
    Schema.Array(Route).pipe(Schema.maxItems(100)),
    "Which files go into which table; the first match decides, and other data files are skipped. Default: by their names.",
  ),
  credentialsSecretRef: Field.optional(
    LocalSecretRef,
    "A Secret with accessKeyId and secretAccessKey, or on GCP with a service account's JSON key as credentials.",
  ),
}

const Source = Schema.Struct({
  ...sourceFields,
  role: Field.optional(
    Schema.String.pipe(Schema.maxLength(2048)),
    "On AWS, the ARN of a role of the customer's that can read the files, in place of credentials.",
  ),
}).pipe(
  Field.rule(
    "self.uri.matches('^(?i)(s3|gs|gcs)://')",
    "uri must start with s3:// or gs://; a local path cannot be read",
  ),
  Field.rule("!has(self.csv) || self.format == 'CSV'", "csv needs the format CSV"),
  Field.rule("!has(self.role) || !has(self.credentialsSecretRef)", "give a role or credentials, not both"),
)

const Resources = Schema.Struct({
  cpu: Field.optional(Quantity, "The cores that the pod requests. Default: the cluster config's, or 4."),
  memory: Field.optional(Quantity, "Its memory. Default: the cluster config's, or 8Gi."),
  sortStorage: Field.optional(
    Quantity,
    "In Physical mode, the size of the volume that rows are sorted on. Default: 100Gi.",
  ),
})

const Progress = Schema.Struct({
  percent: Field.required(Schema.Int, "How much of the files has been read. It is 100 only after success."),
  tablesDone: Field.required(Schema.Int, "How many tables are loaded."),
  tables: Field.required(Schema.Int, "How many have data files."),
})

const Footing = Schema.Struct({
  network: Field.required(Schema.String, "Its Cluster's Network."),
  namespace: Field.required(Schema.String, "Its Cluster's namespace in the data plane."),
  identity: Field.optional(Schema.String, "Its Cluster's cloud identity."),
})

export const ImportStatus = Schema.Struct({
  ...JobStatus.fields,
  progress: Field.optional(Progress, "How far it has got."),
  files: Field.optional(Schema.Int, "How many data files were loaded."),
  bytes: Field.optional(Schema.Int, "Their size as they are stored."),
  attempts: Field.optional(Schema.Int, "How many pods it has taken. Each goes on from the last one's checkpoints."),
  machineType: Field.optional(Schema.String, "The machine that was added for its pod."),
  externalId: Field.optional(Schema.String, "The external id with which spec.source.role is assumed."),
  sourceNetwork: Field.optional(Schema.String, "The Network whose bucket the Cluster was let into."),
  footing: Field.optional(Footing, "Where it runs, so that it can be tidied away even if its Cluster is gone."),
  cloudResources,
})
export interface ImportStatus extends Schema.Schema.Type<typeof ImportStatus> {}

export const Import = Crd.define({
  ...common,
  kind: "Import",
  description: "Files from object storage, loaded into a Cluster. Its spec cannot be changed.",
  spec: Schema.Struct({
    clusterName: Field.required(Name, "The Cluster to load, in this namespace."),
    mode: Field.withDefault(
      Schema.Literal("Logical", "Physical"),
      "Logical",
      "Logical runs SQL, and is safe beside other work. Physical is faster, and needs empty tables that nothing else uses.",
    ),
    source: Field.required(Source, "The files."),
    filter: Field.optional(TableFilter, 'The tables to load, such as "shop.*" and "!shop.tmp". Default: all.'),
    onDuplicate: Field.optional(
      Schema.Literal("Error", "Replace", "Ignore"),
      "What becomes of a row whose unique key is taken. Ignore needs Logical mode. Default: Error.",
    ),
    strict: Field.optional(
      Schema.Boolean,
      "Whether a value that does not fit its column fails the Import. Otherwise it is cut to fit. Default: true.",
    ),
    prechecks: Field.optional(
      Schema.Boolean,
      "Whether Lightning first checks the storage's permissions, the files' columns and the room in TiKV. Default: true.",
    ),
    resources: Field.optional(
      Resources,
      "The size of Lightning's pod, which gets the smallest machine with room for it.",
    ),
  }).pipe(Field.immutable),
  status: ImportStatus,
  columns: [
    clusterColumn,
    { name: "Mode", jsonPath: ".spec.mode" },
    { name: "Format", jsonPath: ".spec.source.format" },
    phaseColumn,
    { name: "Percent", type: "integer", jsonPath: ".status.progress.percent" },
  ],
})
export interface Import extends Kind.Type<typeof Import> {}
