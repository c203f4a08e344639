import { Sandbox } from "@infra/sandbox"
import { afterAll, inject } from "vitest"

// With the roles, the host has another config. So this is a second sandbox, which runs only while it is needed.
const sandbox = await Sandbox.up({ dir: inject("sandboxDir"), empty: true, all: true })
afterAll(() => sandbox.down())
