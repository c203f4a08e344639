import type { Rule } from "../Rule.js"
import * as Buckets from "./Buckets.js"
import * as DhcpOptions from "./DhcpOptions.js"
import * as Names from "./Names.js"
import * as Paging from "./Paging.js"
import * as Policies from "./Policies.js"
import * as Visibility from "./Visibility.js"
import * as Vpcs from "./Vpcs.js"

/** Every rule, outermost first: pages are cut from what is visible. Add a rule as a file, and a line here. */
export const makeRules = (): ReadonlyArray<Rule> => [
  ...Names.rules,
  ...Policies.rules,
  ...Vpcs.rules,
  ...DhcpOptions.rules,
  ...Buckets.rules,
  ...Paging.rules,
  ...Visibility.makeRules(),
]
