import type { IAM } from "@aws-sdk/client-iam"
import type { CloudError } from "@infra/core"
import { Effect } from "effect"
import { type Service, tolerate } from "./Service.js"

const roleSession = /^arn:([^:]+):sts::(\d+):assumed-role\/([^/]+)\//

/** The caller as KMS should know it. A grant to a role's session would end with that session, so this gives the role. */
export const principalOf = (caller: string, iam: Service<IAM>): Effect.Effect<string, CloudError> => {
  const [, partition, account, RoleName] = roleSession.exec(caller) ?? []
  if (!RoleName) return Effect.succeed(caller)
  // A session's ARN leaves out the role's path. Most roles have none, so the right to ask for it is optional.
  return iam
    .read("GetRole", (client, abort) => client.getRole({ RoleName }, abort))
    .pipe(
      tolerate("AccessDenied", "NoSuchEntity"),
      Effect.map((answer) => answer?.Role?.Arn ?? `arn:${partition}:iam::${account}:role/${RoleName}`),
    )
}
