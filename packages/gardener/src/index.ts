export * as Gardener from "./Gardener.js"
