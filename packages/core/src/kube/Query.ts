import { Predicate } from "effect"
import { type HasMetadata, hasLabels, type StringMap } from "./Meta.js"

/** The dotted paths, up to four fields deep, that lead to text or to a list of text. */
export type TextPath<A, Depth extends ReadonlyArray<0> = []> = Depth["length"] extends 4
  ? never
  : {
      [K in keyof A & string]: NonNullable<A[K]> extends string | ReadonlyArray<string>
        ? K
        : NonNullable<A[K]> extends ReadonlyArray<unknown>
          ? never
          : NonNullable<A[K]> extends object
            ? `${K}.${TextPath<NonNullable<A[K]>, [...Depth, 0]>}`
            : never
    }[keyof A & string]

/** Selects objects. The cache indexes whatever is asked for on first use, so no index is declared. */
export interface Query<Path extends string = string> {
  readonly namespace?: string | undefined
  readonly labels?: StringMap | undefined
  /** Fields and the values they must have. A list matches when it holds the value. */
  readonly where?: { readonly [P in Path]?: string } | undefined
}

const textsAt = (object: unknown, path: ReadonlyArray<string>): ReadonlyArray<string> => {
  let value = object
  for (const field of path) value = Predicate.isRecord(value) ? value[field] : undefined
  return (Array.isArray(value) ? value : [value]).filter(Predicate.isString)
}

const conditionsOf = (query: Query): Array<[string, string]> =>
  Object.entries(query.where ?? {}).flatMap(([path, value]) => (value === undefined ? [] : [[path, value]]))

export const matcher = (query: Query): ((object: HasMetadata) => boolean) => {
  const conditions = conditionsOf(query).map(([path, value]) => ({ path: path.split("."), value }))
  return (object) =>
    (query.namespace === undefined || object.metadata.namespace === query.namespace) &&
    hasLabels(object.metadata, query.labels) &&
    conditions.every(({ path, value }) => textsAt(object, path).includes(value))
}

/** The index that serves a query, and the bucket of it that holds every match. */
export interface Lookup {
  readonly index: string
  readonly bucket: string
  readonly bucketsOf: (object: HasMetadata) => ReadonlyArray<string>
}

export const lookupOf = (query: Query): Lookup => {
  const [field] = conditionsOf(query)
  const [label] = Object.entries(query.labels ?? {})
  const path = field ? field[0].split(".") : label ? ["metadata", "labels", label[0]] : undefined
  // Tenants reuse names, so a look-up within a namespace must not be woken by the others.
  const scoped = query.namespace !== undefined
  return {
    index: `${scoped}/${path?.join(".") ?? ""}`,
    bucket: `${query.namespace ?? ""}/${(field ?? label)?.[1] ?? ""}`,
    bucketsOf: (object) =>
      (path ? textsAt(object, path) : [""]).map((value) => `${(scoped && object.metadata.namespace) || ""}/${value}`),
  }
}
