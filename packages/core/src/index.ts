/** TiDB as a service: the kinds, their rules and controllers, and the ports that those need. */

export { Account } from "./api/Account.js"
export { Backup } from "./api/Backup.js"
export { Cluster } from "./api/Cluster.js"
export { Import } from "./api/Import.js"
export { annotations, labels } from "./api/Names.js"
export { Network } from "./api/Network.js"
export { NetworkPeer } from "./api/NetworkPeer.js"
export { Provider } from "./api/Provider.js"
export { ProviderType } from "./api/ProviderType.js"
export { Restore } from "./api/Restore.js"
export { TiCDC } from "./api/TiCDC.js"
export * as Controllers from "./controllers/index.js"
export * from "./kube/index.js"
export * as Layers from "./layers/index.js"
export { type AddOnInstaller, type AddOnNeeds, AddOns, type AddOnTarget } from "./ports/AddOns.js"
export {
  type Captures,
  ChangefeedRefused,
  Changefeeds,
  type ChangefeedsPort,
  type Feed,
  type FeedSettings,
} from "./ports/Changefeeds.js"
export { Cloud, type CloudAccess, type CloudDriver } from "./ports/Cloud.js"
export type {
  CloudAccount,
  CloudDialect,
  Federation,
  Files,
  Folder,
  IdentityKeys,
  LoadBalancer,
  Loan,
  PrivateLinkConnection,
  PrivateLinkConsumers,
  RoleLoan,
} from "./ports/CloudAccount.js"
export type { CloudInventory, Holding } from "./ports/CloudInventory.js"
export {
  type CloudPeering,
  commandLine,
  type PeerEnd,
  type PeerInstruction,
  type PeeringStanding,
  type PeerSide,
  type PeerZone,
} from "./ports/CloudPeering.js"
export type { CloudQuota } from "./ports/CloudQuota.js"
export {
  type Blueprint,
  type Claim,
  type CloudCall,
  CloudError,
  type CloudResource,
  type Found,
  type IdOf,
  Operation,
  type Progress,
  type Update,
} from "./ports/CloudResource.js"
export { ClusterConfig } from "./ports/ClusterConfig.js"
export type { ConfigDocument, ConfigQuery, ResolvedConfig } from "./ports/ConfigDocument.js"
export { Database, type DatabasePort } from "./ports/Database.js"
export {
  DataPlane,
  type DataPlaneCall,
  type DataPlaneDriver,
  type Pool,
  type Site,
  type Sleep,
} from "./ports/DataPlane.js"
export { DatabaseError, type Instance as DatabaseInstance } from "./ports/database/Instance.js"
export type { Login as DatabaseLogin } from "./ports/database/Session.js"
export { Hibernation, type HibernationOptions } from "./ports/Hibernation.js"
export {
  type Checkpoints as ImportCheckpoints,
  type HalfLoaded,
  Importer,
  type ImporterPort,
  type ImportProgress,
  type Workspace as ImportWorkspace,
} from "./ports/Importer.js"
export { Installation } from "./ports/Installation.js"
export { type ObjectStoreAccess, ObjectStores, type ObjectStoresPort } from "./ports/ObjectStores.js"
export {
  Observability,
  type ObservabilityAgent,
  ObservabilityError,
  type ObservabilityTarget,
} from "./ports/Observability.js"
export * as Owner from "./ports/Owner.js"
export * from "./runtime/index.js"
