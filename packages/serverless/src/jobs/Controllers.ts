import { Controller, Rbac } from "@infra/core"
import { Conventions, Jobs } from "@infra/core/internal"
import { Effect } from "effect"
import { Export, ServerlessImport, type TenantJob } from "../api/Jobs.js"
import * as Rules from "../api/Rules.js"
import { Branch, ServerlessCluster } from "../api/Tenant.js"
import * as Home from "../pools/Home.js"
import { dumpling, lightning } from "./Tools.js"
import { workOf } from "./Work.js"

const options = {
  ...Home.conventions<TenantJob>(({ status }) => status.pool),
  phase: Jobs.conventions.phase,
  permissions: [...Home.permissions, ...[ServerlessCluster, Branch, Export, ServerlessImport].map(Rbac.read)],
}

const exporting = Jobs.Lifecycle.make(workOf(Export, dumpling))
const importing = Jobs.Lifecycle.make(workOf(ServerlessImport, lightning))

export const exportController: Controller.Controller<Home.Services> = Controller.make(Export, {
  ...options,
  apply: (job, run) =>
    Effect.flatMap(Conventions.withDefaults(job, run, Rules.childDefaults(job)), (job) => exporting.perform(job, run)),
  cleanup: exporting.cancel,
})

export const importController: Controller.Controller<Home.Services> = Controller.make(ServerlessImport, {
  ...options,
  apply: (job, run) =>
    Effect.flatMap(Conventions.withDefaults(job, run, Rules.childDefaults(job)), (job) => importing.perform(job, run)),
  cleanup: importing.cancel,
})
