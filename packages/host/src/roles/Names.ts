/** What the binary can be besides the host, and what each does. The code of none is loaded for the usage. */
export const summaries = {
  prober: "probe every running Cluster, and keep its Healthy condition",
  proxy: "serve Clusters' PD, TiDB and TiCDC APIs to those who may use them",
  "quota-exporter": "publish the clouds' limits and usage",
  "infra-exporter": "publish the state of every object",
  chaos: "run ChaosExperiments",
  "config-manager": "sync ConfigSources from git, and serve them to hosts",
  manager: "run the serverless tier, and serve its gRPC API",
} as const

export type Name = keyof typeof summaries

export const isName = (word: string): word is Name => Object.hasOwn(summaries, word)
