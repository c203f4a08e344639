import type { AuthClient } from "google-auth-library"
import { type Options, timeoutOf } from "./Options.js"

/**
 * Ends each request of this client in time. The library's own `timeout` goes through `AbortSignal.any`, where Node 20
 * holds it so weakly that a garbage collection cancels it, and a silent call then waits for ever.
 */
export const timed = <Client extends AuthClient>(client: Client, options: Options): Client => {
  client.transporter.interceptors.request.add({
    resolved: async (request) => ({ ...request, timeout: undefined, signal: AbortSignal.timeout(timeoutOf(options)) }),
  })
  return client
}
