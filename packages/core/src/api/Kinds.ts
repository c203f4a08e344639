import { Account } from "./Account.js"
import { Backup } from "./Backup.js"
import { Cluster } from "./Cluster.js"
import { Import } from "./Import.js"
import { Network } from "./Network.js"
import { NetworkPeer } from "./NetworkPeer.js"
import { Provider } from "./Provider.js"
import { ProviderType } from "./ProviderType.js"
import { Restore } from "./Restore.js"
import { TiCDC } from "./TiCDC.js"

/** Every kind of the group, parents first. */
export const kinds = [
  Account,
  ProviderType,
  Provider,
  Network,
  NetworkPeer,
  Cluster,
  Backup,
  Restore,
  Import,
  TiCDC,
] as const
