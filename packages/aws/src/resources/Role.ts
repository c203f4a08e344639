import type { Role } from "@aws-sdk/client-iam"
import { type Claim, type CloudResource, type Found, type IdOf, Json, type Update } from "@infra/core"
import { Effect, Option, Schema } from "effect"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"
import { ownerTagOf, tagsOf } from "../Tags.js"

export interface RoleSpec {
  readonly purpose: string
  /** The statements of the policy that says who may assume the role. */
  readonly trust: (claim: Claim) => ReadonlyArray<object>
  /** The statements of its one inline policy. */
  readonly grants: (idOf: IdOf) => ReadonlyArray<object>
}

const PolicyName = "infra-provider"
const gone = tolerate("NoSuchEntity")

const policyOf = (Statement: ReadonlyArray<object>) => ({ Version: "2012-10-17", Statement })

const decodePolicy = Schema.decodeUnknownOption(Schema.compose(Schema.StringFromUriComponent, Schema.parseJson()))

/** IAM gives policies back URL-encoded and laid out its own way, so they are compared by meaning. */
const says = (document: string | undefined, policy: object): boolean =>
  Json.equals(Option.getOrUndefined(decodePolicy(document)), policy)

export const arnOf = (session: Session, name: string): string =>
  `arn:${session.partition}:iam::${session.accountId}:role/${name}`

export const make = (session: Session, spec: RoleSpec): CloudResource => {
  const { iam } = session

  const updates = ({ RoleName, AssumeRolePolicyDocument }: Role, trust: object, grants: object) =>
    Effect.gen(function* () {
      const needed: Array<Update> = []
      if (!says(AssumeRolePolicyDocument, trust)) {
        const apply = iam.change("UpdateAssumeRolePolicy", (client, abort) =>
          client.updateAssumeRolePolicy({ RoleName, PolicyDocument: JSON.stringify(trust) }, abort),
        )
        needed.push({ description: "set its trust policy", apply })
      }
      const inline = yield* gone(
        iam.read("GetRolePolicy", (client, abort) => client.getRolePolicy({ RoleName, PolicyName }, abort)),
      )
      if (!says(inline?.PolicyDocument, grants)) {
        const apply = iam.change("PutRolePolicy", (client, abort) =>
          client.putRolePolicy({ RoleName, PolicyName, PolicyDocument: JSON.stringify(grants) }, abort),
        )
        needed.push({ description: "set its permissions", apply })
      }
      return needed
    })

  /** IAM deletes only a bare role. Past one page of policies it refuses, and the next run takes the next page. */
  const remove = (RoleName: string) =>
    Effect.gen(function* () {
      const inline = yield* iam.read("ListRolePolicies", (client, abort) =>
        client.listRolePolicies({ RoleName }, abort),
      )
      for (const PolicyName of inline.PolicyNames ?? []) {
        yield* gone(
          iam.change("DeleteRolePolicy", (client, abort) => client.deleteRolePolicy({ RoleName, PolicyName }, abort)),
        )
      }
      const attached = yield* iam.read("ListAttachedRolePolicies", (client, abort) =>
        client.listAttachedRolePolicies({ RoleName }, abort),
      )
      for (const { PolicyArn } of attached.AttachedPolicies ?? []) {
        yield* gone(
          iam.change("DetachRolePolicy", (client, abort) => client.detachRolePolicy({ RoleName, PolicyArn }, abort)),
        )
      }
      yield* iam.change("DeleteRole", (client, abort) => client.deleteRole({ RoleName }, abort))
    })

  const found = (claim: Claim, role: Role): Found => ({
    id: claim.name,
    tag: ownerTagOf(role.Tags),
    updates: (idOf) => updates(role, policyOf(spec.trust(claim)), policyOf(spec.grants(idOf))),
    delete: gone(remove(claim.name)),
  })

  return {
    purpose: spec.purpose,
    noun: "IAM role",
    wanted: spec.grants((purpose) => purpose),
    consistencyWindow: session.consistencyWindow,
    uniqueName: true,
    holdsData: false,
    observe: (claim) =>
      Effect.map(
        gone(iam.read("GetRole", (client, abort) => client.getRole({ RoleName: claim.name }, abort))),
        (answer) => (answer?.Role ? [found(claim, answer.Role)] : []),
      ),
    create: (claim) => {
      const AssumeRolePolicyDocument = JSON.stringify(policyOf(spec.trust(claim)))
      const request = { RoleName: claim.name, AssumeRolePolicyDocument, Tags: tagsOf(claim) }
      return Effect.as(
        iam.change("CreateRole", (client, abort) => client.createRole(request, abort)),
        claim.name,
      )
    },
  }
}
