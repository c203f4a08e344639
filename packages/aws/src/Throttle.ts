import { Driver } from "@infra/core/internal"

/** Route53's rate and EC2's are documented. The others are cautious guesses, which a refusal by AWS corrects. */
const limits = {
  ec2: { burst: 100, perSecond: 20 },
  elasticloadbalancing: { burst: 40, perSecond: 10 },
  iam: { burst: 50, perSecond: 15 },
  kms: { burst: 50, perSecond: 20 },
  route53: { burst: 5, perSecond: 5 },
  s3: { burst: 200, perSecond: 100 },
  servicequotas: { burst: 5, perSecond: 5 },
  sts: { burst: 50, perSecond: 20 },
  tag: { burst: 20, perSecond: 10 },
} satisfies Record<string, Driver.Limit>

/** A service, by the prefix of its actions in IAM. */
export type ServiceName = keyof typeof limits

/** AWS counts the calls to these across all regions. */
const accountWide: ReadonlyArray<ServiceName> = ["iam", "route53"]

export type Throttles = (account: string, service: ServiceName, region: string) => Driver.Throttle

/** One throttle for each thing that AWS counts, whichever credentials make the calls. */
export const shared = (): Throttles => {
  const throttleOf = Driver.throttles()
  return (account, service, region) => {
    const name = `${service} in the account ${account}${accountWide.includes(service) ? "" : `, ${region}`}`
    return throttleOf(name, limits[service])
  }
}
