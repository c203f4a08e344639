import { Cluster, type Kube } from "@infra/core"
import { Admission } from "@infra/webhooks"
import { judges as core, type Judge, judgeOf } from "@infra/webhooks/internal"
import { enforcedBy } from "./config/Admission.js"

/** The admission of every kind that has webhooks. Those of this package have all their rules in their CRDs. */
export const judges: ReadonlyArray<Judge<Kube>> = core.map((judge) =>
  judge.resource === Cluster ? judgeOf(Cluster, enforcedBy(Admission.cluster)) : judge,
)
