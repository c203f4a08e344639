import { messageOf } from "@infra/core/internal"
import { Cause, Effect, Exit, Layer, Option, Tracer } from "effect"
import type { Settings } from "./Config.js"

/** An error's message is fit to publish. Its cause can quote a signed request, and a defect can say anything. */
const publishable = (exit: Exit.Exit<unknown, unknown>): Exit.Exit<unknown, unknown> => {
  if (Exit.isSuccess(exit) || Cause.isInterruptedOnly(exit.cause)) return exit
  const failure = Cause.failureOption(exit.cause)
  return Exit.fail(Option.match(failure, { onSome: messageOf, onNone: () => "hit a bug; see the log" }))
}

const discreet = (tracer: Tracer.Tracer): Tracer.Tracer =>
  Tracer.make({
    context: (run, fiber) => tracer.context(run, fiber),
    span: (...options) => {
      const span = tracer.span(...options)
      const end = span.end.bind(span)
      span.end = (time, exit) => end(time, publishable(exit))
      return span
    },
  })

const load = Effect.promise(() =>
  Promise.all([
    import("@effect/opentelemetry/OtlpTracer"),
    import("@effect/opentelemetry/OtlpSerialization"),
    import("@effect/platform/FetchHttpClient"),
  ]),
)

/** Exports spans by OTLP over HTTP. Without an endpoint, the exporter is not even loaded. */
export const layer = ({ tracing, installation }: Settings): Layer.Layer<never> => {
  if (!tracing?.endpoint) return Layer.empty
  const options = {
    url: `${tracing.endpoint.replace(/\/+$/, "").replace(/\/v1\/traces$/, "")}/v1/traces`,
    headers: tracing.headers,
    resource: { serviceName: "infra-provider", attributes: { "service.namespace": installation } },
  }
  return Layer.unwrapEffect(
    Effect.map(load, ([OtlpTracer, OtlpSerialization, FetchHttpClient]) =>
      Layer.unwrapScoped(Effect.map(OtlpTracer.make(options), (tracer) => Layer.setTracer(discreet(tracer)))).pipe(
        Layer.provide([OtlpSerialization.layerJson, FetchHttpClient.layer]),
      ),
    ),
  )
}
