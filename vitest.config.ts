import { availableParallelism } from "node:os"
import { defineConfig } from "vitest/config"

const conditions = ["@infra/source"]

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: {
    env: { AWS_EC2_METADATA_DISABLED: "true", AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true" },
    // Vitest would leave one core idle, which on two is half of them.
    maxWorkers: availableParallelism(),
    // Fibers make much short-lived garbage, which a larger young generation collects less often.
    poolOptions: { forks: { execArgv: ["--min-semi-space-size=32", "--max-semi-space-size=32"] } },
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["{packages/*,scripts}/test/**/*.test.ts"], testTimeout: 240_000 },
      },
      {
        extends: true,
        test: {
          name: "sandbox",
          include: ["test/**/*.test.ts"],
          globalSetup: "test/setup.ts",
          // One sandbox serves every file, and some of them kill its host.
          poolOptions: { forks: { singleFork: true } },
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
})
