/** A KMS key, in whichever account it is. */

import { type GrantListEntry, type KMS, paginateListAliases } from "@aws-sdk/client-kms"
import { Effect } from "effect"
import type { SandboxError } from "../SandboxError.js"
import * as Arn from "./Arn.js"
import type { Call } from "./Call.js"
import type { Moto } from "./Moto.js"
import * as Policy from "./Policy.js"
import * as Sdk from "./Sdk.js"

interface Key {
  readonly id: string
  readonly arn: string
  readonly state: string
  /** Reaches the key's own account. */
  readonly home: Sdk.Target
}

/** The key with this id, alias or ARN, as the caller means it. One in another region is not found. */
export const find = (call: Call, moto: Moto, KeyId: string): Effect.Effect<Key | undefined, SandboxError> =>
  Effect.gen(function* () {
    const arn = Arn.parse(KeyId)
    if (arn && arn.region !== call.region) return undefined
    const home = arn ? yield* moto.enter(arn.account, arn.region) : moto.as(call)
    const found = yield* Sdk.kms(home, (kms) => kms.describeKey({ KeyId })).pipe(Sdk.absentOn("NotFoundException"))
    const key = found?.KeyMetadata
    return key && { id: key.KeyId ?? "", arn: key.Arn ?? "", state: key.KeyState ?? "", home }
  })

export const grantsOf = ({ home, id }: Key): Effect.Effect<ReadonlyArray<GrantListEntry>, SandboxError> =>
  Sdk.kms(home, async (kms) => (await kms.listGrants({ KeyId: id })).Grants ?? [])

/** Whether the key's grants and policy allow all these operations to principals whose name passes `isCaller`. */
export const allows = (
  key: Key,
  operations: ReadonlyArray<string>,
  isCaller: (name: string) => boolean,
): Effect.Effect<boolean, SandboxError> =>
  Effect.gen(function* () {
    const granted: ReadonlyArray<string> = (yield* grantsOf(key))
      .filter(({ GranteePrincipal = "" }) => isCaller(GranteePrincipal))
      .flatMap(({ Operations = [] }) => Operations)
    const others = operations.filter((operation) => !granted.includes(operation))
    if (others.length === 0) return true
    const policy = yield* Sdk.kms(key.home, (kms) => kms.getKeyPolicy({ KeyId: key.id, PolicyName: "default" }))
    return others.every((operation) =>
      Policy.allowing(policy.Policy, `kms:${operation}`).flatMap(Policy.principalsOf).some(isCaller),
    )
  })

/** The ids of the keys that AWS manages. moto calls them the customer's, so only their aliases tell. */
export const managedByAws = async (client: KMS): Promise<ReadonlyArray<string | undefined>> =>
  (await Sdk.all(paginateListAliases({ client }, {}), ({ Aliases }) => Aliases))
    .filter(({ AliasName }) => AliasName?.startsWith("alias/aws/"))
    .map(({ TargetKeyId }) => TargetKeyId)
