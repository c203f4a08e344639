import { availableParallelism } from "node:os"
import { defineConfig } from "vitest/config"
import { BaseSequencer, type TestSpecification } from "vitest/node"

const conditions = ["@infra/source"]

/** Explorations and the roles' stories are the longest files, which their size does not show. One that started last would leave a core idle. */
class ExplorationsFirst extends BaseSequencer {
  override async sort(files: Array<TestSpecification>): Promise<Array<TestSpecification>> {
    const lengthOf = ({ moduleId }: TestSpecification) =>
      ["roles.test", "ClusterExploration", "Exploration"].reduce(
        (sum, name) => 2 * sum + Number(moduleId.includes(name)),
        0,
      )
    return (await super.sort(files)).sort((a, b) => lengthOf(b) - lengthOf(a))
  }
}

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: {
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
      // `npm run explore` tries every fault point, which CI has no time for.
      INFRA_EXPLORE: process.env.INFRA_EXPLORE ?? "sample",
      METADATA_SERVER_DETECTION: "none",
    },
    // Vitest would leave one core idle, which on two is half of them.
    maxWorkers: availableParallelism(),
    // Fibers make much short-lived garbage, which a larger young generation collects less often.
    // Files share their worker, so that Effect and our own code are loaded and optimized once, not once for each.
    poolOptions: { forks: { isolate: false, execArgv: ["--min-semi-space-size=128", "--max-semi-space-size=128"] } },
    sequence: { sequencer: ExplorationsFirst },
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{packages/*,scripts,bench}/test/**/*.test.ts"],
          setupFiles: "test/support/Yield.ts",
          // An exploration is one test, and gets only the CPU that the sandbox leaves.
          testTimeout: 900_000,
        },
      },
      {
        extends: true,
        test: {
          name: "sandbox",
          include: ["test/*.test.ts"],
          globalSetup: "test/setup.ts",
          setupFiles: "test/support/NoDenials.ts",
          // One sandbox serves every file, and some of them kill its host. In a pool of their own they run beside the
          // unit tests, which use the time that these spend waiting.
          pool: "threads",
          poolOptions: { threads: { singleThread: true, isolate: false } },
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
      {
        extends: true,
        test: {
          name: "operations",
          include: ["test/operations/*.test.ts"],
          globalSetup: "test/operations/directory.ts",
          setupFiles: ["test/operations/setup.ts", "test/support/NoDenials.ts"],
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
})
