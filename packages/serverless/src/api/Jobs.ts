import { Crd, Field, type Kind } from "@infra/core"
import { Fields, Jobs } from "@infra/core/internal"
import { Schema } from "effect"
import { common } from "./Common.js"

const subject = {
  clusterName: Field.required(Fields.Name, "The ServerlessCluster, in this namespace."),
  branchName: Field.optional(Fields.Name, "A Branch of it, to work on that instead."),
}

const credentialsSecretRef = Field.required(
  Fields.LocalSecretRef,
  "A Secret with accessKeyId and secretAccessKey, or on GCP with a service account's JSON key as credentials.",
)

export const TenantJobStatus = Schema.Struct({
  ...Jobs.JobStatus.fields,
  pool: Field.optional(Schema.String, "Where it runs, so that it can be tidied away even if its tenant is gone."),
  keyspace: Field.optional(Schema.String, "The data that it works on. It fails if a reset replaces that."),
})
export type TenantJobStatus = typeof TenantJobStatus.Type

const columns = [Fields.clusterColumn, { name: "Branch", jsonPath: ".spec.branchName" }, Fields.phaseColumn] as const

export const Export = Crd.define({
  ...common,
  kind: "Export",
  description: "A tenant's tables, written to object storage as of one moment. Its spec cannot be changed.",
  spec: Schema.Struct({
    ...subject,
    target: Field.required(
      Schema.Struct({
        uri: Field.required(
          Fields.Uri,
          "A folder that holds nothing else: s3://bucket/prefix/ on AWS, gs://bucket/prefix/ on GCP.",
        ),
        credentialsSecretRef,
      }),
      "Where the files go. They stay when this object is deleted.",
    ),
    format: Field.withDefault(Schema.Literal("SQL", "CSV"), "SQL", "What the rows are written as."),
    compression: Field.withDefault(Schema.Literal("None", "Gzip"), "None", "How the files are packed."),
    filter: Field.optional(Fields.TableFilter, 'The tables, such as "shop.*" and "!shop.tmp". Default: all.'),
  }).pipe(Field.immutable),
  status: TenantJobStatus,
  columns,
})
export interface Export extends Kind.Type<typeof Export> {}

export const ServerlessImport = Crd.define({
  ...common,
  kind: "ServerlessImport",
  description: "Files from object storage, loaded into a tenant by SQL. Its spec cannot be changed.",
  spec: Schema.Struct({
    ...subject,
    source: Field.required(Schema.Struct({ ...Jobs.sourceFields, credentialsSecretRef }), "The files."),
    filter: Field.optional(Fields.TableFilter, 'The tables to load, such as "shop.*" and "!shop.tmp". Default: all.'),
    onDuplicate: Field.optional(
      Schema.Literal("Error", "Replace", "Ignore"),
      "What becomes of a row whose unique key is taken. Default: Error.",
    ),
    strict: Field.optional(
      Schema.Boolean,
      "Whether a value that does not fit its column fails the import. Otherwise it is cut to fit. Default: true.",
    ),
  }).pipe(Field.immutable),
  status: TenantJobStatus,
  columns,
})
export interface ServerlessImport extends Kind.Type<typeof ServerlessImport> {}

export type TenantJob = Export | ServerlessImport
