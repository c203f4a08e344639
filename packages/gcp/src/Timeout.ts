import type { AuthClient } from "google-auth-library"
import { type Options, timeoutOf } from "./Options.js"

/**
 * Sends each request of this client once, and ends it in time. The library's own `timeout` goes through
 * `AbortSignal.any`, where Node 20 holds it so weakly that a garbage collection cancels it. A retry would reuse our
 * signal, and a POST that starts aborted crashes the process.
 */
export const timed = <Client extends AuthClient>(client: Client, options: Options): Client => {
  client.transporter.interceptors.request.add({
    resolved: async (request) => ({
      ...request,
      retry: false,
      retryConfig: undefined,
      timeout: undefined,
      signal: AbortSignal.timeout(timeoutOf(options)),
    }),
  })
  return client
}
