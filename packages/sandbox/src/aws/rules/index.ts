import type { Rule } from "../Rule.js"
import * as Buckets from "./Buckets.js"
import * as ClientTokens from "./ClientTokens.js"
import * as DhcpOptions from "./DhcpOptions.js"
import * as DnsRecords from "./DnsRecords.js"
import * as EncryptedVolumes from "./EncryptedVolumes.js"
import * as EndpointConnections from "./EndpointConnections.js"
import * as EndpointServices from "./EndpointServices.js"
import * as HostedZones from "./HostedZones.js"
import * as Identities from "./Identities.js"
import * as Keys from "./Keys.js"
import * as LoadBalancers from "./LoadBalancers.js"
import * as Names from "./Names.js"
import * as Paging from "./Paging.js"
import * as Peerings from "./Peerings.js"
import * as Policies from "./Policies.js"
import * as ServiceQuotas from "./ServiceQuotas.js"
import * as StaleTags from "./StaleTags.js"
import * as Visibility from "./Visibility.js"
import * as Vpcs from "./Vpcs.js"
import * as ZoneSharing from "./ZoneSharing.js"

/**
 * Every rule, outermost first: a repeated token is answered before anything is checked, and pages are cut from what is
 * visible and passes the filters. Add a rule as a file, and a line here.
 */
export const makeRules = (): ReadonlyArray<Rule> => [
  ...ClientTokens.makeRules(),
  ...Names.rules,
  ...Policies.rules,
  ...Identities.rules,
  ...Vpcs.rules,
  ...DhcpOptions.rules,
  ...Buckets.rules,
  ...Keys.rules,
  ...ServiceQuotas.rules,
  ...EncryptedVolumes.rules,
  ...LoadBalancers.rules,
  ...StaleTags.makeRules(),
  ...ZoneSharing.makeRules(),
  ...HostedZones.makeRules(),
  ...DnsRecords.rules,
  ...Paging.rules,
  ...EndpointServices.rules,
  ...EndpointConnections.makeRules(),
  ...Peerings.makeRules(),
  ...Visibility.makeRules(),
]
