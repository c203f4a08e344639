import type { TiCDC } from "../TiCDC.js"
import { checkSize } from "./ClusterRules.js"
import { distinct, type Fault, type Proposed, sameInstance, unchanged, unless } from "./Fault.js"
import * as Location from "./Location.js"
import { tableFilter } from "./Values.js"

const mysql: Location.Scheme = { parameters: ["worker-count", "max-txn-row", "safe-mode", "time-zone"] }

const kafka: Location.Scheme = {
  needsPath: true,
  protocols: ["canal-json", "open-protocol", "avro", "debezium", "simple"],
  parameters: [
    ...["partition-num", "replication-factor", "kafka-version", "max-message-bytes", "compression"],
    ...["required-acks", "auto-create-topic", "enable-tls", "sasl-mechanism"],
  ],
}

const folder: Location.Scheme = { protocols: ["csv", "canal-json"], parameters: ["flush-interval", "file-size"] }

const sinks = {
  mysql,
  "mysql+ssl": mysql,
  tidb: mysql,
  "tidb+ssl": mysql,
  kafka,
  "kafka+ssl": kafka,
  s3: { ...folder, parameters: [...folder.parameters, "region"] },
  gs: folder,
  gcs: folder,
}

type Changefeed = NonNullable<TiCDC["spec"]["changefeeds"]>[number]

const checkChangefeed = (field: string, { sink, filter }: Changefeed, source: string): ReadonlyArray<Fault> => [
  ...unless(
    !sink.clusterName !== !sink.uri,
    `${field}.sink.clusterName`,
    sink.clusterName,
    "give either clusterName or uri",
  ),
  ...unless(
    sink.clusterName !== source,
    `${field}.sink.clusterName`,
    sink.clusterName,
    "must not be the Cluster that is captured",
  ),
  ...unless(
    !sink.credentialsSecretRef || !sink.clusterName,
    `${field}.sink.credentialsSecretRef`,
    sink.credentialsSecretRef,
    "is only for a uri",
  ),
  ...(sink.uri ? Location.check(`${field}.sink.uri`, sink.uri, sinks) : []),
  // Otherwise it could only write as one of our identities.
  ...unless(
    !/^(s3|gs|gcs):/i.test(sink.uri ?? "") || sink.credentialsSecretRef !== undefined,
    `${field}.sink.credentialsSecretRef`,
    undefined,
    "is required for object storage",
  ),
  ...tableFilter(`${field}.filter`, filter),
]

export const check = ({ spec }: Proposed<TiCDC>): ReadonlyArray<Fault> => {
  const { changefeeds = [] } = spec
  const names = changefeeds.map(({ name }) => name)
  return [
    ...checkSize("spec", spec),
    ...(names.length > 0 ? distinct("spec.changefeeds", names) : []),
    ...changefeeds.flatMap((changefeed, i) => checkChangefeed(`spec.changefeeds[${i}]`, changefeed, spec.clusterName)),
  ]
}

export const checkIdentity = ({ metadata, spec }: Proposed<TiCDC>, before: Proposed<TiCDC>): ReadonlyArray<Fault> => [
  ...unchanged("spec.network", spec.network, before.spec.network),
  ...unchanged("spec.clusterName", spec.clusterName, before.spec.clusterName),
  ...sameInstance(metadata, before.metadata),
]

export const warnings = ({ spec }: Proposed<TiCDC>): ReadonlyArray<string> =>
  spec.replicas === 1 ? ["spec.replicas: with one node, every changefeed stops whenever that node does"] : []
