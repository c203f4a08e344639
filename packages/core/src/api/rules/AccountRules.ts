import type { Account } from "../Account.js"
import { type Fault, type Proposed, unchanged } from "./Fault.js"
import { accountId } from "./Values.js"

export const check = ({ spec }: Proposed<Account>, before?: Proposed<Account>): ReadonlyArray<Fault> => [
  ...accountId("spec.id", spec.id, spec.cloud),
  ...unchanged("spec.cloud", spec.cloud, before?.spec.cloud),
  ...unchanged("spec.id", spec.id, before?.spec.id),
]
