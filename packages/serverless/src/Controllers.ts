import type { Controller } from "@infra/core"
import type { Duration } from "effect"
import * as Jobs from "./jobs/Controllers.js"
import * as Keyspaces from "./keyspaces/Controller.js"
import * as Stock from "./keyspaces/Stock.js"
import * as Autoscaling from "./pods/Autoscaling.js"
import * as Pods from "./pods/Controller.js"
import * as Standby from "./pods/Standby.js"
import * as Pools from "./pools/Controller.js"
import type { Services } from "./pools/Home.js"
import * as Tenants from "./tenants/Controllers.js"

export const controllersOf = (
  interval: Duration.DurationInput,
  histories: Pods.Histories,
): ReadonlyArray<Controller.Controller<Services>> => [
  Pools.templateController,
  Pools.controller,
  Standby.controller,
  Stock.controller,
  Keyspaces.controller,
  Pods.make(interval, histories),
  Tenants.clusters(interval),
  Tenants.branches(interval),
  Autoscaling.controller,
  Jobs.exportController,
  Jobs.importController,
]
