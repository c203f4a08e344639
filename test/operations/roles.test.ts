// The stories share one sandbox, which is most of their cost. Either runs alone with `-t`.

import { describe } from "vitest"

describe("operations", () => import("./Operations.js"))
describe("serverless", () => import("./Serverless.js"))
