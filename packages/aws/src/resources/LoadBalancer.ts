import { type CloudAccount, type CloudCall, CloudError, type LoadBalancer } from "@infra/core"
import { Effect } from "effect"
import { allPages } from "../Paging.js"
import { tolerate } from "../Service.js"
import type { Session } from "../Session.js"

type Query = Parameters<CloudAccount["findLoadBalancer"]>[0]

const serviceKey = "kubernetes.io/service-name"

/** What cloud-provider-aws calls a Service's load balancer. */
const nameOf = (uid: string) => `a${uid.replaceAll("-", "")}`.slice(0, 32)

export const find = (session: Session, { region, service }: Query): CloudCall<LoadBalancer | undefined> =>
  Effect.gen(function* () {
    const elb = session.elb(region)
    const { LoadBalancers = [] } = yield* elb.read("DescribeLoadBalancers", (client, abort) =>
      client.describeLoadBalancers({ Names: [nameOf(service.uid)] }, abort),
    )
    const { LoadBalancerArn, DNSName, Scheme } = LoadBalancers[0] ?? {}
    if (!LoadBalancerArn || !DNSName) return undefined
    const { TagDescriptions } = yield* elb.read("DescribeTags", (client, abort) =>
      client.describeTags({ ResourceArns: [LoadBalancerArn] }, abort),
    )
    const madeFor = TagDescriptions?.[0]?.Tags?.find(({ Key }) => Key === serviceKey)?.Value
    if (madeFor !== `${service.namespace}/${service.name}`) return undefined
    const ports = yield* allPages(
      (Marker: string | undefined) =>
        elb.read("DescribeListeners", (client, abort) => client.describeListeners({ LoadBalancerArn, Marker }, abort)),
      (page) => page.NextMarker,
      (page) => page.Listeners?.flatMap(({ Port }) => Port ?? []),
    )
    return {
      id: LoadBalancerArn,
      hostname: DNSName,
      public: Scheme !== "internal",
      ports: ports.toSorted((a, b) => a - b),
    }
  }).pipe(tolerate("LoadBalancerNotFound"))

/**
 * A new one has its name minutes before an endpoint service can take it. The error is `InUse` rather than `Unsettled`,
 * after which the protocol would wonder for a whole consistency window whether something was created.
 */
export const requireProvisioned = (session: Session, region: string, arn: string): CloudCall<void> =>
  session
    .elb(region)
    .read("DescribeLoadBalancers", (client, abort) => client.describeLoadBalancers({ LoadBalancerArns: [arn] }, abort))
    .pipe(
      Effect.flatMap(({ LoadBalancers }) =>
        LoadBalancers?.[0]?.State?.Code === "provisioning"
          ? new CloudError({ kind: "InUse", message: `The load balancer ${arn} is still being provisioned` })
          : Effect.void,
      ),
    )
