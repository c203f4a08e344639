import { Duration, Effect, Either, Random, type Scope } from "effect"
import { type Api, checkWriteGuard, type ReadError, type Selection } from "./Api.js"
import type { Connection, Endpoint } from "./Connection.js"
import { ApiError, messageOf, Silence, Unreachable } from "./Errors.js"
import type { Ref } from "./Meta.js"
import * as PortForward from "./PortForward.js"
import { traced } from "./Spans.js"
import { Telemetry } from "./Telemetry.js"
import { type Request, Transport } from "./Transport.js"
import * as Wire from "./Wire.js"

export interface Options {
  /** Recorded as the owner of the fields that are written, and sent as the user agent. */
  readonly fieldManager: string
  /** How long a request may go without a byte of its answer. Default: 30 seconds. */
  readonly requestTimeout?: Duration.DurationInput | undefined
  /** How long a watch may be silent before it is taken for dead. Default: 70 seconds; a server that has news of any kind sends bookmarks each 60. */
  readonly watchSilence?: Duration.DurationInput | undefined
}

interface Call extends Request {
  readonly silenceMillis: number
  /** Takes a successful response as it arrives, in place of collecting it. An error ends the call. */
  readonly stream?: ((text: string) => ReadError | undefined) | undefined
}

const maxRetries = 10
const maxRetriesWhenCut = 3
const maxRetryAfterSeconds = 60

/** The `Api` of a real server. Writes use strict field validation, so a misspelt field is an error. */
export const make = (connection: Connection, options: Options): Effect.Effect<Api, never, Scope.Scope> =>
  Effect.gen(function* () {
    const telemetry = yield* Telemetry
    const transport = yield* Effect.acquireRelease(
      Effect.sync(() => new Transport()),
      (transport) =>
        Effect.sync(() => {
          transport.close()
          if (transport.host) telemetry.closed(transport.host)
        }),
    )
    const send = senderOf(connection, transport, telemetry)
    const { fieldManager } = options
    const silenceMillis = Duration.toMillis(options.requestTimeout ?? "30 seconds")
    const watchSilenceMillis = Duration.toMillis(options.watchSilence ?? "70 seconds")
    const writing = Wire.queryOf({ fieldManager, fieldValidation: "Strict" })
    const reading = { "user-agent": fieldManager, accept: json }
    const sending = { ...reading, "content-type": json }
    const merging = { ...reading, "content-type": "application/merge-patch+json" }
    const applying = { ...reading, "content-type": "application/apply-patch+yaml" }
    const accept = ({ metadataOnly }: Selection, suffix: string) =>
      metadataOnly
        ? { ...reading, accept: `${json};as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1,${json}` }
        : reading

    const call = (method: string, path: string, body?: unknown, headers?: Request["headers"]): Call => ({
      method,
      path,
      silenceMillis,
      body: body === undefined ? undefined : JSON.stringify(body),
      headers: headers ?? (body ? sending : reading),
    })

    const exchange = <A, E>(
      ref: Ref | undefined,
      request: Call,
      guard: Effect.Effect<void, E>,
      decode: (text: string) => Either.Either<A, ReadError>,
    ): Effect.Effect<A, ReadError | E> =>
      ref && !Wire.isAddressable(ref.name)
        ? new ApiError({ code: 404, reason: "NotFound", message: `no object can be named "${ref.name}"` })
        : traced(Effect.flatMap(send(request, guard), decode), () => ({
            name: `kube ${request.method}`,
            kind: "client",
            attributes: { "url.path": request.path },
          }))

    return {
      reconnect: Effect.sync(() => transport.renew()),
      version: Effect.map(
        exchange(undefined, call("GET", "/version"), Effect.void, Wire.decodeVersion),
        ({ gitVersion }) => gitVersion,
      ),
      metrics: Effect.suspend(() =>
        exchange(
          undefined,
          call("GET", "/metrics", undefined, { ...reading, accept: "text/plain" }),
          Effect.void,
          Either.right,
        ),
      ),
      get: (resource, ref) => exchange(ref, call("GET", Wire.pathOf(resource, ref)), Effect.void, Wire.decodeObject),
      managedFields: (resource, ref) =>
        Effect.map(
          exchange(ref, call("GET", Wire.pathOf(resource, ref)), Effect.void, Wire.decodeManagers),
          ({ metadata }) => metadata.managedFields ?? [],
        ),
      list: (resource, { namespace, limit, continue: token, ...selection }) => {
        const query = { labelSelector: Wire.labelSelectorOf(selection), limit, continue: token }
        const request = call("GET", Wire.pathOf(resource, { namespace }, query), undefined, accept(selection, "List"))
        return exchange(undefined, request, Effect.void, Wire.decodePage)
      },
      watch: (resource, { namespace, resourceVersion, ...selection }, onEvent) =>
        Effect.flatMap(Random.nextIntBetween(300, 600), (timeoutSeconds) => {
          const labelSelector = Wire.labelSelectorOf(selection)
          const query = { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds, labelSelector }
          const request = call("GET", Wire.pathOf(resource, { namespace }, query), undefined, accept(selection, ""))
          const stream = byLine((line) => {
            const event = Wire.decodeEvent(line)
            return event._tag === "Left" ? event.left : void onEvent(event.right)
          })
          return Effect.asVoid(send({ ...request, silenceMillis: watchSilenceMillis, stream }, Effect.void))
        }),
      create: (resource, ref, body) => {
        const path = Wire.pathOf(resource, { namespace: ref.namespace }) + writing
        return exchange(undefined, call("POST", path, body), checkWriteGuard, Wire.decodeObject)
      },
      patch: (resource, ref, patch) => {
        const { namespace, name } = ref
        const request =
          patch.type === "apply"
            ? call("PATCH", `${Wire.pathOf(resource, ref)}${writing}&force=true`, patch.body, applying)
            : call(
                "PATCH",
                Wire.pathOf(resource, { namespace, name, subresource: patch.subresource }) + writing,
                patch.body,
                merging,
              )
        return exchange(ref, request, checkWriteGuard, Wire.decodeObject)
      },
      delete: (resource, ref, uid) => {
        const body = { preconditions: { uid }, propagationPolicy: "Background" }
        return exchange(ref, call("DELETE", Wire.pathOf(resource, ref), body), checkWriteGuard, Wire.decodeLingering)
      },
      request: (resource, ref, subresource, body) =>
        exchange(ref, call("POST", Wire.pathOf(resource, { ...ref, subresource }), body), Effect.void, Wire.decodeJson),
      review: (resource, body) =>
        exchange(undefined, call("POST", Wire.pathOf(resource, {}), body), Effect.void, Wire.decodeJson),
      portForward: (pod, port) =>
        Effect.flatMap(connection.endpoint, (endpoint) => PortForward.open(endpoint, Wire.forwardingPathOf(pod, port))),
      logs: (pod, { container, tailLines }) => {
        const path = Wire.pathOf(Wire.pods, { ...pod, subresource: "log" }, { container, tailLines })
        return exchange(
          pod,
          call("GET", path, undefined, { ...reading, accept: `${json}, */*` }),
          Effect.void,
          Either.right,
        )
      },
    }
  })

const json = "application/json"

const byLine = (onLine: (line: string) => ReadError | undefined): NonNullable<Call["stream"]> => {
  let rest = ""
  return (text) => {
    const lines = text.split("\n")
    lines[0] = rest + lines[0]
    rest = lines.pop() ?? ""
    for (const line of lines) {
      const error = line.trim() ? onLine(line) : undefined
      if (error) return error
    }
    return undefined
  }
}

/** Sends calls, and repeats one only where that can't apply it twice. */
const senderOf = (connection: Connection, transport: Transport, telemetry: Telemetry["Type"]) => {
  const attempt = <E>(
    call: Call,
    guard: Effect.Effect<void, E>,
    retries: number,
    renewed: boolean,
  ): Effect.Effect<string, ReadError | E> =>
    Effect.flatMap(Effect.zipLeft(connection.endpoint, guard), (endpoint) =>
      Effect.catchAll(once(transport, telemetry, endpoint, call), (error) => {
        const code = error._tag === "ApiError" ? `${error.code}` : "<error>"
        const renew = code === "401" && !renewed
        const seconds = renew ? 0 : pauseBeforeRetry(call, error, retries)
        if (seconds === undefined) return error
        telemetry.retry({ host: endpoint.server.host, method: call.method, code })
        const pause = renew ? connection.refused(endpoint) : Effect.sleep(Duration.seconds(seconds))
        return Effect.zipRight(pause, attempt(call, guard, retries + 1, renewed || renew))
      }),
    )
  return <E>(call: Call, guard: Effect.Effect<void, E>) => attempt(call, guard, 0, false)
}

/** In seconds, or undefined when the call is not to be repeated. */
const pauseBeforeRetry = (call: Call, error: ReadError, retries: number): number | undefined => {
  // A watch is resumed by its caller, from the last event that it got.
  if (call.stream) return undefined
  if (error._tag === "Unreachable") {
    // The first cut is usually a kept connection that had gone stale, which is no reason to wait.
    return call.method === "GET" && retries < maxRetriesWhenCut && wasCut(error.cause)
      ? Math.min(retries, 1)
      : undefined
  }
  // A disruption budget says no for as long as it likes, and its caller has others to attend to.
  if (call.path.endsWith("/eviction")) return undefined
  const seconds = error.code === 429 || error.code >= 500 ? error.retryAfterSeconds : undefined
  return seconds !== undefined && seconds <= maxRetryAfterSeconds && retries < maxRetries ? seconds : undefined
}

/** A kept connection that broke is worth another try. A server that is down or silent is not. */
const wasCut = (cause: unknown): boolean =>
  !(cause instanceof Silence) && !(cause instanceof Error && "syscall" in cause && cause.syscall === "connect")

const once = (transport: Transport, telemetry: Telemetry["Type"], endpoint: Endpoint, call: Call) =>
  Effect.async<string, ReadError>((resume) => {
    const started = performance.now()
    let status = 0
    let retryAfter: string | undefined
    let body = ""
    let cancel = () => {}

    const record = (code: string) => {
      const seconds = (performance.now() - started) / 1000
      telemetry.request({ host: endpoint.server.host, method: call.method, code, seconds })
    }
    const stop = () => {
      clearTimeout(silence)
      cancel()
    }
    const finish = (result: Effect.Effect<string, ReadError>) => {
      stop()
      resume(result)
    }
    const onError = (cause: unknown) => {
      if (status === 0) record("<error>")
      finish(new Unreachable({ message: `cannot reach ${endpoint.server.origin}: ${messageOf(cause)}`, cause }))
    }
    // The silence is timed, not the request: a healthy watch or a long list may take as long as it likes.
    const silence = setTimeout(() => {
      onError(new Silence(call.silenceMillis, status !== 0))
      // A watch may only have had nothing to say, and pings tell whether an HTTP/2 connection lives.
      if (call.stream && status !== 0) transport.dropIdle()
      else transport.renew()
    }, call.silenceMillis)

    cancel = transport.send(endpoint, call, {
      onError,
      onResponse: (code, headers) => {
        silence.refresh()
        status = code
        retryAfter = headers["retry-after"]
        record(`${code}`)
      },
      onText: (text) => {
        silence.refresh()
        // The status comes first: the body of a refusal is never a stream of events.
        if (!call.stream || status >= 300) body += text
        else {
          const error = call.stream(text)
          if (error) finish(error)
        }
      },
      onEnd: () => finish(status < 300 ? Effect.succeed(body) : Wire.refusalOf(status, body, retryAfter)),
    })
    return Effect.sync(stop)
  })
