export * as Aws from "./Aws.js"
