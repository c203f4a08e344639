import { Effect } from "effect"
import { expect } from "vitest"
import { StatefulSet, TidbCluster, VolumeClaim } from "../src/controllers/cluster/Kinds.js"
import { pending } from "../src/controllers/cluster/nodes/Progress.js"
import * as Shape from "../src/controllers/cluster/nodes/Shape.js"
import { merge } from "../src/kube/Json.js"
import { all, story } from "./support/Running.js"

const inStatus = (status) => ({ tidb: { status } })
const withPod = (value) => ({
  spec: { template: { spec: { containers: [{ env: [{ name: "INFRA_REVISION", value }] }] } } },
})

/** Each leaves the operator's own Ready true, but for the one that is about it. `set` and `claim` are TiKV's. */
const flaws = {
  "a phase other than Normal": [inStatus({ tikv: { phase: "Scale" } }), /TiKV: .*up to date/],
  "PD out of reach": [inStatus({ pd: { synced: false } }), /cannot reach PD/],
  "another image": [inStatus({ tidb: { image: "pingcap/tidb:v8.5.4" } }), /TiDB: .*up to date/],
  "a pod that is not ready": [inStatus({ pd: { statefulSet: { readyReplicas: 2 } } }), /2 nodes are ready, of 3/],
  "a pod too many": [inStatus({ pd: { statefulSet: { replicas: 4 } } }), /PD: .*up to date/],
  "a pod that is not updated": [inStatus({ tidb: { statefulSet: { updatedReplicas: 1 } } }), /TiDB: .*up to date/],
  "two revisions": [inStatus({ tidb: { statefulSet: { updateRevision: "next" } } }), /TiDB: .*up to date/],
  "a store that is not Up": [
    inStatus({ tikv: { stores: { "db-tikv-0": { state: "Disconnected" } } } }),
    /Disconnected/,
  ],
  "an operator that is not Ready": [
    inStatus({ conditions: [{ type: "Ready", status: "False", message: "no" }] }),
    /Operator: no/,
  ],
  "no password": [inStatus({ tidb: { passwordInitialized: null } }), /password/],
  "paused DDL": [
    { tidb: { metadata: { annotations: { "tidb.pingcap.com/smooth-upgrade-ddl-paused": "true" } } } },
    /DDL/,
  ],
  "a StatefulSet with an older pod": [{ set: withPod("older") }, /TiKV: .*up to date/],
  "a StatefulSet whose status is behind": [{ set: { metadata: { generation: 9 } } }, /TiKV: .*up to date/],
  "a StatefulSet that is rolling": [{ set: { status: { updateRevision: "next" } } }, /TiKV: .*up to date/],
  "a disk that has not grown": [{ claim: { status: { capacity: { storage: "199Gi" } } } }, /2 of 3 volumes have 200Gi/],
}

story("each clause of the rule of convergence counts", {}, function* () {
  const [[tidb], sets, claims] = yield* Effect.all([TidbCluster, StatefulSet, VolumeClaim].map(all))
  const shape = Shape.decode(tidb.metadata.annotations[Shape.annotation])
  const patched = (objects, name, patch = {}) =>
    objects.map((one) => (one.metadata.name === name ? merge(one, patch) : one))
  const pendingWith = (flaw) =>
    pending({
      shape,
      tidb: merge(tidb, flaw.tidb ?? {}),
      sets: patched(sets, "db-tikv", flaw.set),
      claims: patched(claims, "tikv-db-tikv-1", flaw.claim),
    })

  expect(pendingWith({})).toBeUndefined()
  for (const [name, [flaw, message]] of Object.entries(flaws)) expect(pendingWith(flaw), name).toMatch(message)
})
