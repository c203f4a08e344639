import { Backup } from "../../api/Backup.js"
import { Cluster } from "../../api/Cluster.js"
import { Restore } from "../../api/Restore.js"
import * as Rbac from "../../runtime/Rbac.js"

export { dropLog, endLog } from "./Ending.js"
export { releaseLog } from "./Links.js"
export { controller as logBackup } from "./Log.js"
export { controller as backupRetention } from "./Retention.js"
export { controller as backupSchedule } from "./Scheduler.js"
export { windowOf } from "./Window.js"

/** What a controller needs in order to call `windowOf`, `releaseLog`, `endLog` or `dropLog`. */
export const permissions: ReadonlyArray<Rbac.Permission> = [
  ...[Backup, Cluster, Restore].map(Rbac.read),
  ...[Backup, Cluster].map((kind) => Rbac.allow(kind, ["patch"], "status")),
]
