import type { SchemaAST } from "effect"

/** What a CRD can say about a field beyond what an Effect schema does. */
export interface Extension {
  readonly description?: string
  readonly format?: string
  readonly "x-kubernetes-list-type"?: "map" | "set"
  readonly "x-kubernetes-list-map-keys"?: ReadonlyArray<string>
  readonly "x-kubernetes-validations"?: ReadonlyArray<{ readonly rule: string; readonly message: string }>
}

export const extensionId: unique symbol = Symbol.for("@infra/core/Field")

export const extensionOf = (ast: SchemaAST.Annotated): Extension => (ast.annotations[extensionId] ?? {}) as Extension
