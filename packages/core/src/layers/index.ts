export { type ClusterConfigFileOptions, layer as clusterConfigFile } from "./clusterConfig/File.js"
export { type ClusterConfigServiceOptions, layer as clusterConfigService } from "./clusterConfig/Service.js"
export { layer as observabilityService, type ObservabilityServiceOptions } from "./observability/Service.js"
export { SetupError } from "./SetupError.js"
