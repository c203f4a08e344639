import type { Controller } from "@infra/core"
import * as Retention from "./audit/Retention.js"
import * as Fleet from "./fleet/Controller.js"
import * as Jobs from "./jobs/Controllers.js"
import * as Cleaner from "./keyspaces/Cleaner.js"
import * as Keyspaces from "./keyspaces/Controller.js"
import * as Stock from "./keyspaces/Stock.js"
import type { Ledger } from "./Ledger.js"
import { isOn } from "./Parts.js"
import * as Autoscaling from "./pods/Autoscaling.js"
import * as Pods from "./pods/Controller.js"
import * as Standby from "./pods/Standby.js"
import * as Pools from "./pools/Controller.js"
import type { Services } from "./pools/Home.js"
import * as Tenants from "./tenants/Controllers.js"
import * as Worker from "./worker/Controller.js"

export const controllersOf = (ledger: Ledger): ReadonlyArray<Controller.Controller<Services>> => [
  Pools.templateController,
  Pools.controller,
  Standby.controller,
  Stock.controller,
  Keyspaces.controller,
  Pods.make(ledger),
  Tenants.clusters(ledger.intervalMillis),
  Tenants.branches(ledger.intervalMillis),
  Autoscaling.controller,
  Jobs.exportController,
  Jobs.importController,
  Fleet.make(ledger),
  ...(isOn(ledger.parts, "worker") ? [Worker.make(ledger)] : []),
  ...(isOn(ledger.parts, "dataCleaner") ? [Cleaner.make(ledger)] : []),
  ...(isOn(ledger.parts, "auditLog") ? [Retention.controller] : []),
]
