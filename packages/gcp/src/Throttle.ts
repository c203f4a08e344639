import { Driver } from "@infra/core/internal"

/** Cautious guesses, which a refusal by Google corrects. */
const limits = {
  compute: { burst: 100, perSecond: 20 },
  dns: { burst: 50, perSecond: 20 },
  iam: { burst: 100, perSecond: 20 },
  cloudkms: { burst: 50, perSecond: 20 },
  resourcemanager: { burst: 50, perSecond: 10 },
  storage: { burst: 200, perSecond: 100 },
} satisfies Record<string, Driver.Limit>

/** A service, by the prefix of its permissions in IAM. */
export type ServiceName = keyof typeof limits

export type Throttles = (project: string, service: ServiceName) => Driver.Throttle

/** One throttle for each project and service, whichever credentials make the calls. */
export const shared = (): Throttles => {
  const throttleOf = Driver.throttles()
  return (project, service) => throttleOf(`${service} in the project ${project}`, limits[service])
}
