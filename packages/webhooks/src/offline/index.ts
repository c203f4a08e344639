/** What the API server and the webhooks would make of an object, without either. */

export { admit, admitDeletion, type Outcome, type Rules } from "./Admit.js"
export { fieldOf, type Issue, type Path } from "./Issue.js"
export { type Reference, referencesOf } from "./References.js"
