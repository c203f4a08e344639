/** The Gateway kind and its controller. The doors themselves are in `@infra/gateway/doors`. */

export { routes as admissionRoutes } from "./api/Admission.js"
export { Gateway } from "./api/Gateway.js"
export * as GatewayController from "./GatewayController.js"
