import { setFlagsFromString } from "node:v8"

const flag = "--heap-growing-percent"

/**
 * V8 lets garbage grow to three times what is live before it collects, and what is live here is mostly caches, which
 * grow with the fleet. This trades more collections for less memory, unless Node was started with a choice of its own.
 */
export const limitGrowth = (): void => {
  if (!process.execArgv.some((argument) => argument.startsWith(flag))) setFlagsFromString(`${flag}=30`)
}
