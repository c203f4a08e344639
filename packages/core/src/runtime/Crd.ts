import { Schema } from "effect"
import type { JsonObject } from "../kube/Json.js"
import * as Kind from "../kube/Kind.js"
import * as Field from "./Field.js"
import { refuse } from "./Inexpressible.js"
import { structural } from "./OpenApi.js"
import type { Status as BaseStatus } from "./Status.js"
import * as Status from "./Status.js"

export { InexpressibleSchema } from "./Inexpressible.js"

export interface Column {
  readonly name: string
  readonly jsonPath: string
  /** Default: `string`. */
  readonly type?: "string" | "integer" | "number" | "boolean" | "date"
  /** 1 shows the column only with `-o wide`. */
  readonly priority?: 1
}

interface Presentation {
  readonly description: string
  readonly shortNames?: ReadonlyArray<string>
  readonly categories?: ReadonlyArray<string>
  /** Shown by `kubectl get`, before Ready, Status and Age. */
  readonly columns?: ReadonlyArray<Column>
  /** CEL rules on the whole object, which can see `metadata.name`. */
  readonly rules?: ReadonlyArray<{ readonly rule: string; readonly message: string }>
}

/** A kind of your own: usable wherever a `Kind` is, and enough to generate its CustomResourceDefinition. */
export interface Definition<Body, Input> extends Kind.Kind<Body, Input> {
  readonly presentation: Presentation
}

/**
 * Defines a kind from the schema of its spec and the optional fields of its status. The status also gets
 * `observedGeneration`, `phase` and `conditions`, which the runtime writes.
 */
export const define = <Spec, SpecInput, Own extends object = object, OwnInput extends object = object>(
  options: Presentation & {
    readonly apiVersion: string
    readonly kind: string
    readonly plural?: string
    readonly scope?: "Namespaced" | "Cluster"
    readonly spec: Schema.Schema<Spec, SpecInput>
    readonly status?: Schema.Schema<Own, OwnInput> & { readonly fields: Schema.Struct.Fields }
  },
): Definition<
  { readonly spec: Spec; readonly status: BaseStatus & Own },
  { readonly spec: SpecInput; readonly status?: (Partial<BaseStatus> & OwnInput) | undefined }
> => {
  const { apiVersion, kind, plural, scope, spec, status: own, ...presentation } = options
  for (const [name, field] of Object.entries(own?.fields ?? {})) {
    if (!Schema.is(Schema.encodedSchema(Schema.Struct({ [name]: field })))({})) {
      refuse(`${kind}.status.${name}`, "a required status field, since a new object has none; use Field.optional")
    }
  }
  // Without this default, tools would take an object that has no status yet for a finished one.
  const status = Field.withDefault(
    Schema.make<BaseStatus & Own, Partial<BaseStatus>>(Schema.Struct({ ...Status.fields, ...own?.fields }).ast),
    {},
    "What was last observed.",
  )
  const schema = Schema.Struct({ spec: Field.required(spec, "What is wanted."), status })
  return { ...Kind.make({ apiVersion, kind, plural, scope, schema: Schema.make(schema.ast) }), presentation }
}

const readiness: ReadonlyArray<Column> = [
  { name: "Ready", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Status", jsonPath: '.status.conditions[?(@.type=="Ready")].message' },
  { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
]

/** The CustomResourceDefinition. Throws `InexpressibleSchema`, naming the field, for a schema that has none. */
export const manifest = (
  definition: Kind.Resource & { readonly schema: Schema.Schema.All; readonly presentation: Presentation },
): JsonObject => {
  const { group, version, kind, plural, scope } = definition
  const { description, shortNames, categories, columns = [], rules } = definition.presentation
  const body = structural(definition.schema.ast, kind)
  const envelope = { apiVersion: { type: "string" }, kind: { type: "string" }, metadata: { type: "object" } }
  const openAPIV3Schema = {
    description,
    ...body,
    properties: { ...envelope, ...(body.properties as JsonObject) },
    ...(rules?.length ? { "x-kubernetes-validations": rules } : {}),
  }
  const additionalPrinterColumns = [...columns, ...readiness].map((column) => ({ type: "string", ...column }))
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: Kind.qualifiedName(definition) },
    spec: {
      group,
      scope,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns,
          schema: { openAPIV3Schema },
        },
      ],
    },
  }
}
