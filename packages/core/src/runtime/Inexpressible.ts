import { Data } from "effect"

/** A schema says something that a CustomResourceDefinition cannot. */
export class InexpressibleSchema extends Data.TaggedError("InexpressibleSchema")<{
  readonly field: string
  readonly message: string
}> {}

export const refuse = (field: string, problem: string): never => {
  throw new InexpressibleSchema({ field, message: `${field}: a CRD cannot express ${problem}` })
}
