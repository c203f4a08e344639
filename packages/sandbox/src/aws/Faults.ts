import type { Fault, Injection } from "../control/Protocol.js"
import type { Call } from "./Call.js"
import { Refusal, speaksJson } from "./Rule.js"

/** The faults that wait for the host's calls. */
export class Faults {
  private waiting: Array<{ readonly actions: RegExp; readonly fault: Fault; left: number }> = []

  inject({ action, fault, times = 1 }: Injection): void {
    const pattern = action.replace(/\W/g, (mark) => (mark === "*" ? ".*" : `\\${mark}`))
    this.waiting.push({ actions: new RegExp(`^${pattern}$`), fault, left: times })
  }

  clear(): void {
    this.waiting = []
  }

  /** Uses up one turn of the oldest fault for this action. */
  take(action: string): Fault | undefined {
    const next = this.waiting.find((candidate) => candidate.left > 0 && candidate.actions.test(action))
    if (next) next.left--
    return next?.fault
  }
}

type Codes = Readonly<Record<string, string>>

const throttlingCodes: Codes = {
  ec2: "RequestLimitExceeded",
  s3: "SlowDown",
  kms: "ThrottlingException",
  tagging: "ThrottledException",
}

/** By action, or else by service. */
const quotaCodes: Codes = {
  CreateVpc: "VpcLimitExceeded",
  CreateInternetGateway: "InternetGatewayLimitExceeded",
  CreateDhcpOptions: "DhcpOptionsLimitExceeded",
  CreateVolume: "VolumeLimitExceeded",
  CreateVpcEndpoint: "VpcEndpointLimitExceeded",
  CreateVpcPeeringConnection: "OutstandingVpcPeeringConnectionLimitExceeded",
  AcceptVpcPeeringConnection: "ActiveVpcPeeringConnectionPerVpcLimitExceeded",
  CreateRoute: "RouteLimitExceeded",
  CreateBucket: "TooManyBuckets",
  CreateHostedZone: "TooManyHostedZones",
  CreateLoadBalancer: "TooManyLoadBalancers",
  ec2: "ResourceLimitExceeded",
  kms: "LimitExceededException",
  route53: "LimitsExceeded",
}

export const denial = ({ service }: Call, message: string): Refusal =>
  speaksJson(service)
    ? new Refusal({ code: "AccessDeniedException", message })
    : new Refusal({ status: 403, code: service === "ec2" ? "UnauthorizedOperation" : "AccessDenied", message })

/** What a service says for each of the faults that are refusals. */
export const refusals: Partial<Record<Fault, (call: Call) => Refusal>> = {
  deny: (call) => denial(call, "You are not authorized to perform this operation."),
  throttle: ({ service }) =>
    new Refusal({
      status: service === "ec2" || service === "s3" ? 503 : 400,
      code: throttlingCodes[service] ?? "Throttling",
      message: "Rate exceeded.",
    }),
  quota: ({ service, action }) =>
    new Refusal({
      status: service === "iam" ? 409 : 400,
      code: quotaCodes[action] ?? quotaCodes[service] ?? "LimitExceeded",
      message: "The maximum number of these resources has been reached.",
    }),
}
