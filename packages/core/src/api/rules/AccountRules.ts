import type { Account } from "../Account.js"
import { type Fault, type Proposed, unchanged, unless } from "./Fault.js"

const ids = {
  aws: { pattern: /^[0-9]{12}$/, problem: "an AWS account id has twelve digits" },
  gcp: {
    pattern: /^[a-z][-a-z0-9]{4,28}[a-z0-9]$/,
    problem: "a GCP project id has 6 to 30 lower-case letters, digits and hyphens, and starts with a letter",
  },
} as const

export const check = ({ spec }: Proposed<Account>, before?: Proposed<Account>): ReadonlyArray<Fault> => [
  ...unless(ids[spec.cloud].pattern.test(spec.id), "spec.id", spec.id, ids[spec.cloud].problem),
  ...unchanged("spec.cloud", spec.cloud, before?.spec.cloud),
  ...unchanged("spec.id", spec.id, before?.spec.id),
]
