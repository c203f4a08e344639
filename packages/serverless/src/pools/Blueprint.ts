import { Json, type Pool, type ResolvedConfig } from "@infra/core"
import { Layout, machineFor, Quantity, StatusApi, Toml } from "@infra/core/internal"
import { Record as Records, Schema } from "effect"
import { isReserved } from "../api/Rules.js"
import type { TiDBServerTemplate } from "../api/TiDBServerTemplate.js"
import type { Spec } from "../pods/Pod.js"
import type { Home } from "./Home.js"
import { copies } from "./Secrets.js"

// What a pool's pods are made from. It is stored in the data plane, so that a wake needs nothing else.

export const Blueprint = Schema.Struct({
  image: Schema.String,
  version: Schema.String,
  resources: Schema.Struct({ cpu: Schema.String, memory: Schema.String }),
  /** The cores that a pod may grow to. */
  capacity: Schema.Number,
})
export type Blueprint = typeof Blueprint.Type

export const keys = { blueprint: "blueprint.json", config: "tidb.toml", bootstrap: "bootstrap.sql" } as const

export const configMapOf = (revision: string): string => `tidb-${revision}`

const paths = { config: "/etc/tidb", cluster: "/var/lib/tidb-tls", server: "/var/lib/tidb-server-tls" }

/** Each pod has a port of its own, so that an old route leads nowhere when another tenant's pod has got the address. */
export const sqlPorts = { first: 20_000, count: 10_000 } as const

/** Reading a snapshot, as Dumpling does, needs this row, and only the TiDB that collects garbage would write it. */
const bootstrap =
  "INSERT IGNORE INTO mysql.tidb VALUES ('tikv_gc_safe_point', '19700101-00:00:00.000 +0000', 'The cluster has the real one');\n"

const fixed: Toml.Table = {
  "initialize-sql-file": `${paths.config}/${keys.bootstrap}`,
  security: {
    "enable-sem": true,
    "ssl-cert": `${paths.server}/tls.crt`,
    "ssl-key": `${paths.server}/tls.key`,
    "cluster-ssl-ca": `${paths.cluster}/ca.crt`,
    "cluster-ssl-cert": `${paths.cluster}/tls.crt`,
    "cluster-ssl-key": `${paths.cluster}/tls.key`,
    // Without it, the status port asks for no certificate.
    "cluster-verify-cn": [Layout.secretNames.client, copies.cluster],
    // So that a session can move between a tenant's pods.
    "session-token-signing-cert": `${paths.server}/tls.crt`,
    "session-token-signing-key": `${paths.server}/tls.key`,
  },
  // The gateway tells who the client is. The manager, through its tunnel, does not.
  "proxy-protocol": { networks: "*", fallbackable: true },
}

const decodeTable = Schema.decodeUnknownSync(Toml.Table)

/** The ConfigMap's data. `given` is what else a running pod could not follow, and is there only to change the digest. */
export const render = (
  { spec }: TiDBServerTemplate,
  { images, settings }: ResolvedConfig,
  version: string,
  given: unknown,
): Readonly<Record<string, string>> => {
  const tuning = Records.filter(decodeTable(Json.merge(settings.tidb, spec.config ?? {})), (_, key) => !isReserved(key))
  const resources = {
    cpu: Quantity.formatCores(Quantity.amount(spec.cpu)),
    memory: Quantity.formatBytes(Quantity.amount(spec.memory)),
  }
  return {
    [keys.config]: Toml.render({ ...tuning, ...fixed }),
    [keys.bootstrap]: bootstrap,
    [keys.blueprint]: JSON.stringify({
      image: `${images.tidb}:${version}`,
      version,
      resources,
      capacity: Quantity.amount(spec.resize?.maxCpu ?? spec.cpu),
      given,
    }),
  }
}

export const workerKey = "serverless.pingcap.com/workers"

/** None on an existing cluster. */
export const workersOf = ({ pool, owner, target }: Home): ReadonlyArray<Pool> => {
  const { workers } = pool.spec
  const machine = workers && machineFor(target.site.type, workers)
  if (!machine) return []
  const [name, value] = [`pool-${Json.digest([owner.id, machine.name]).slice(0, 7)}`, owner.id]
  return [
    {
      name,
      machineType: machine.name,
      nodes: Math.max(workers.count, Math.min(pool.status.machines ?? 0, workers.maxCount ?? 0)),
      labels: { [workerKey]: value },
      taint: { key: workerKey, value },
    },
  ]
}

/** The fields of every pod in a pool's namespace: it runs on the pool's machines, and has no rights in Kubernetes. */
export const placementOf = ({ pool, owner }: Home, tolerations: ReadonlyArray<object> = []): Json.JsonObject => ({
  automountServiceAccountToken: false,
  enableServiceLinks: false,
  ...(pool.spec.workers && { nodeSelector: { [workerKey]: owner.id } }),
  tolerations: [
    ...(pool.spec.workers ? [{ key: workerKey, operator: "Equal", value: owner.id, effect: "NoSchedule" }] : []),
    ...tolerations,
  ],
})

/** The Service that gives each pod a name, since no certificate can have their addresses. */
export const subdomain = "tidb"

/** Only the recovery policy decides that a node is dead. */
const outlastsNode = ["not-ready", "unreachable"].map((key) => ({
  key: `node.kubernetes.io/${key}`,
  operator: "Exists",
  effect: "NoExecute",
}))

/** Without a keyspace, it stands by. */
export const podSpecOf = (
  home: Home,
  { image, resources, capacity }: Blueprint,
  {
    name,
    revision,
    port,
    keyspace,
  }: { readonly name: string; readonly revision: string; readonly port: number; readonly keyspace: string | undefined },
): Spec & Json.JsonObject => {
  const status = StatusApi.ports.tidb
  const volumes = [
    { name: "config", path: paths.config, source: { configMap: { name: configMapOf(revision) } } },
    { name: "cluster-tls", path: paths.cluster, source: { secret: { secretName: copies.cluster } } },
    { name: "server-tls", path: paths.server, source: { secret: { secretName: copies.server } } },
  ]
  const args = [
    "--store=tikv",
    `--path=${Layout.setNameOf("pd")}.${home.target.namespace}.svc:${StatusApi.ports.pd}`,
    `--config=${paths.config}/${keys.config}`,
    `-P=${port}`,
    `--status=${status}`,
    `--advertise-address=${name}.${subdomain}.${home.namespace}.svc`,
    keyspace ? `--keyspace-name=${keyspace}` : "--standby",
  ]
  const spec = {
    ...placementOf(home, outlastsNode),
    hostname: name,
    subdomain,
    // A process that started again would stand by once more, in a pod that a tenant has used.
    restartPolicy: "Never",
    terminationGracePeriodSeconds: 30,
    containers: [
      {
        name: "tidb",
        image,
        command: ["/tidb-server"],
        args,
        // Go would fix it at the first limit, and a resize add nothing.
        env: [{ name: "GOMAXPROCS", value: `${Math.ceil(capacity)}` }],
        ports: [
          { name: "mysql", containerPort: port },
          { name: "status", containerPort: status },
        ],
        readinessProbe: { tcpSocket: { port: keyspace ? port : status }, periodSeconds: 1, failureThreshold: 5 },
        resources: { requests: resources, limits: resources },
        securityContext: { allowPrivilegeEscalation: false },
        terminationMessagePolicy: "FallbackToLogsOnError",
        volumeMounts: volumes.map(({ name, path }) => ({ name, mountPath: path, readOnly: true })),
      },
    ],
    volumes: volumes.map(({ name, source }) => ({ name, ...source })),
  }
  return spec
}
