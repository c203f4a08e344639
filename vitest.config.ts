import { defineConfig } from "vitest/config"

const conditions = ["@infra/source"]

export default defineConfig({
  resolve: { conditions },
  ssr: { resolve: { conditions } },
  test: {
    projects: [
      { extends: true, test: { name: "unit", include: ["packages/*/test/**/*.test.ts"], testTimeout: 60_000 } },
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
