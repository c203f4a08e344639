import { readFileSync } from "node:fs"
import { Account, Cluster, Network, Provider, ProviderType, Secret, secretData } from "@infra/core"
import { Effect } from "effect"
import { parseAllDocuments } from "yaml"

export const documentsOf = (name) =>
  parseAllDocuments(readFileSync(new URL(`../../../../examples/${name}.yaml`, import.meta.url), "utf8")).map(
    (document) => document.toJS(),
  )

const [, { stringData, ...gardenerSecret }, account, type, provider] = documentsOf("platform-aws")
const [network, cluster] = documentsOf("quickstart")

export const examples = { account, type, provider, network, cluster }

export const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } })

export const applyPlatform = (world) =>
  Effect.all([
    world.apply(Secret, { ...gardenerSecret, data: secretData(stringData) }),
    world.apply(Account, account),
    world.apply(ProviderType, type),
    world.apply(Provider, provider),
  ])

export const applyNetwork = (world) => Effect.zipRight(applyPlatform(world), world.apply(Network, network))

export const applyQuickstart = (world) => Effect.zipRight(applyNetwork(world), world.apply(Cluster, cluster))

/** The reason of an object's Ready condition, or "Gone". */
export const reasonOf = (world, kind, { metadata }) =>
  Effect.map(world.get(kind, metadata), (object) => (object ? object.status.conditions?.[0].reason : "Gone"))
