import { Gateway } from "@infra/gateway"
import { kinds as dedicated } from "@infra/operations/internal"
import { kinds as serverless } from "@infra/serverless/internal"

/** Those outside the group `cloud.pingcap.com`. */
export const sharedKinds: readonly [...typeof serverless, typeof Gateway] = [...serverless, Gateway]

/** Every kind that the binary knows, parents first. */
export const kinds: readonly [...typeof dedicated, ...typeof sharedKinds] = [...dedicated, ...sharedKinds]
