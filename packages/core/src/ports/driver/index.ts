/** What every cloud package needs. */

export { claimOf } from "../Step.js"
export { cached } from "./Accounts.js"
export { calls, within } from "./Calls.js"
export { installationDigest, keyKeptFor, named, parseTag, siblingOf } from "./Holdings.js"
export { abridged, allPages } from "./Lists.js"
export { regionalShares } from "./Ranges.js"
export { tolerating, treating } from "./Refusals.js"
export { remains } from "./Remains.js"
export { type Limit, Throttle, throttles } from "./Throttle.js"
