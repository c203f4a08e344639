import { expect, test } from "vitest"
import { problemsOf } from "../check-imports.js"

const manifest = { dependencies: { effect: "", "@infra/core": "", "@infra/aws": "", "@aws-sdk/client-s3": "" } }

test.each([
  ["core", "kube/A.ts", 'import type { B } from "../runtime/B.js"', /from kube to runtime/],
  ["core", "layers/A.ts", 'export * from "../controllers/B.js"', /from layers to controllers/],
  ["core", "api/A.ts", 'import "../index.js"', /from api to index/],
  ["core", "ports/A.ts", 'await import("@aws-sdk/client-s3")', /cloud SDK/],
  ["core", "controllers/A.ts", 'if (cloud === "aws") {}', /names a cloud/],
  ["gardener", "A.ts", 'import "@infra/aws"', /not allowed/],
  ["gateway", "doors/A.ts", 'import "@infra/core/internal"', /more than the doors may/],
  ["host", "A.ts", 'import "../../core/src/index.js"', /leaves its package/],
  ["host", "A.ts", 'import "yaml"', /not a dependency/],
])("%s/%s may not hold %s", (name, path, text, problem) =>
  expect(problemsOf(name, manifest, path, text)).toEqual([expect.stringMatching(problem)]),
)

test("imports that run downward pass", () => {
  const text = 'import "node:fs"\nimport "effect/Schema"\nimport "../../kube/A.js"\nimport "./B.js"'
  expect(problemsOf("core", manifest, "controllers/network/A.ts", text)).toEqual([])
})
