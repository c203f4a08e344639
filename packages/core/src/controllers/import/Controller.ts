import { Import, ImportStatus } from "../../api/Import.js"
import * as Controller from "../../runtime/Controller.js"
import * as Lifecycle from "../jobs/Lifecycle.js"
import { onCluster } from "../jobs/OnCluster.js"
import * as JobOptions from "../jobs/Options.js"
import type { Services } from "../jobs/Target.js"
import { typeOfImport } from "../turns/Agenda.js"
import { admit, type Plan } from "./Admission.js"
import { find, follow } from "./Follow.js"
import type { BatchJob } from "./Kinds.js"
import { launch, prepare } from "./Launch.js"
import { release, stop } from "./Teardown.js"

const lifecycle = Lifecycle.make<Import, ImportStatus, Plan, BatchJob>({
  kind: Import,
  status: ImportStatus,
  venue: onCluster(typeOfImport),
  admit,
  describe: ({ access, pool, footing }) => ({
    footing,
    machineType: pool?.machineType,
    externalId: access.as === "Role" ? access.externalId : undefined,
    sourceNetwork: access.as === "Borrower" ? access.lender.owner.name : undefined,
  }),
  prepare,
  launch,
  find,
  follow,
  stop,
  release,
})

/** Loads files into a Cluster with TiDB Lightning. */
export const controller: Controller.Controller<Services> = Controller.make(Import, {
  ...JobOptions.conventions,
  permissions: JobOptions.permissions,
  apply: lifecycle.perform,
  cleanup: lifecycle.cancel,
})
