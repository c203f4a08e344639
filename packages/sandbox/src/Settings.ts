import { homedir } from "node:os"
import * as path from "node:path"
import { Context } from "effect"

export type Environment = Readonly<Record<string, string | undefined>>

/** What the user's environment says. */
export class Settings extends Context.Tag("@infra/sandbox/Settings")<
  Settings,
  {
    /** Shared by all of this user's sandboxes. */
    readonly cache: string
    /** A directory that holds the programs already. */
    readonly programs: string | undefined
    /** A directory of upstream's CRDs, to be used in place of our permissive ones. */
    readonly upstreamCrds: string | undefined
    /** Only installers see this, as they need the user's PATH, proxy and certificates. */
    readonly environment: Environment
  }
>() {}

export const settingsOf = (environment: Environment): Settings["Type"] => {
  const directory = (name: string) => (environment[name] ? path.resolve(environment[name]) : undefined)
  return {
    cache: path.join(directory("XDG_CACHE_HOME") ?? path.join(homedir(), ".cache"), "infra-sandbox"),
    programs: directory("INFRA_SANDBOX_PROGRAMS"),
    upstreamCrds: directory("INFRA_UPSTREAM_CRDS"),
    environment,
  }
}
