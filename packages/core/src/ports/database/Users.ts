import { Redacted } from "effect"
import type { Login, Query } from "./Session.js"

/** The account has its password from its first moment, and is set right if it was there already. */
export const ensureUser = async (
  query: Query,
  { user, password }: Login,
  clauses: { readonly create?: string; readonly alter?: string },
): Promise<void> => {
  const identify = (verb: string, clause: string | undefined) =>
    query(`${verb} ?@'%' IDENTIFIED BY ?${clause ? ` ${clause}` : ""}`, [user, Redacted.value(password)])
  await identify("CREATE USER IF NOT EXISTS", clauses.create)
  await identify("ALTER USER", clauses.alter)
}
