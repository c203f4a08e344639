/** As much of IAM's policy language as the rules need. `Deny`, `Resource` and most conditions are not evaluated. */

import { Array as Arrays, Option, Schema } from "effect"
import * as Arn from "./Arn.js"

/** Who makes a call. */
export interface Principal {
  readonly account: string
  readonly arn: string
}

const { String: Text, Record: Dictionary, Struct, Union, Unknown, optional } = Schema

const Texts = Union(Text, Schema.Array(Text))
const Statement = Struct({
  Effect: Schema.Literal("Allow", "Deny"),
  Action: optional(Texts),
  Principal: optional(Union(Schema.Literal("*"), Dictionary({ key: Text, value: Texts }))),
  Condition: optional(Dictionary({ key: Text, value: Dictionary({ key: Text, value: Unknown }) })),
})
type Statement = typeof Statement.Type

const decode = Schema.decodeUnknownOption(Schema.parseJson(Struct({ Statement: Schema.ArrayEnsure(Statement) })))

/** None for a malformed document. */
export const statementsOf = (document: string | null | undefined): ReadonlyArray<Statement> =>
  Option.getOrUndefined(decode(document))?.Statement ?? []

const matches = (pattern: string, action: string) =>
  pattern.endsWith("*") ? action.startsWith(pattern.slice(0, -1)) : pattern === action

/** The statements that allow an action, such as `kms:CreateGrant`, to someone. */
export const allowing = (document: string | undefined, action: string): ReadonlyArray<Statement> =>
  statementsOf(document).filter(
    ({ Effect, Action = [] }) =>
      Effect === "Allow" && Arrays.ensure(Action).some((each) => matches(each.toLowerCase(), action.toLowerCase())),
  )

export const principalsOf = ({ Principal }: Statement): ReadonlyArray<string> =>
  Principal === "*" ? ["*"] : Arrays.ensure(Principal?.AWS ?? [])

/** The values of which a condition key must have one; undefined when the statement does not ask for it. */
export const demanded = ({ Condition }: Statement, key: string): ReadonlyArray<unknown> | undefined => {
  const found = Object.entries(Condition?.StringEquals ?? {}).find(([name]) => name.toLowerCase() === key.toLowerCase())
  return found && Arrays.ensure(found[1])
}

/** Whether `name` is the principal itself, or the role of which it is a session. */
export const names = (name: string, { account, arn }: Principal): boolean => {
  const role = Arn.parse(name)
  const isRole = role?.account === account && role.resource.startsWith("role/")
  return name === arn || (isRole && arn.includes(`:assumed-role/${Arn.nameOf(role)}/`))
}

/** Whether `name` is the principal, its whole account, or everyone. */
export const includes = (name: string, principal: Principal): boolean =>
  name === "*" || name === principal.account || name.endsWith(`:${principal.account}:root`) || names(name, principal)
