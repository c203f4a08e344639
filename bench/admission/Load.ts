import { Agent, request } from "node:https"
import { Effect, Schema, type Scope } from "effect"
import { loopback } from "../../packages/sandbox/src/system/Sockets.js"
import { BenchError } from "../harness/Suite.js"
import type { Review } from "./Reviews.js"

/** Within the 25 idle connections that kube-apiserver keeps to a host. */
export const connections = 16

/** Sends this many reviews, going round the list, and gives the milliseconds that each took. */
type Load = (count: number) => Effect.Effect<ReadonlyArray<number>, BenchError>

const Answer = Schema.Struct({
  apiVersion: Schema.Literal("admission.k8s.io/v1"),
  kind: Schema.Literal("AdmissionReview"),
  response: Schema.Struct({
    uid: Schema.String,
    allowed: Schema.Boolean,
    status: Schema.optional(
      Schema.Struct({
        code: Schema.Number,
        details: Schema.optional(Schema.Struct({ causes: Schema.Array(Schema.Struct({ field: Schema.String })) })),
      }),
    ),
  }),
})
const decodeAnswer = Schema.decodeUnknownOption(Schema.parseJson(Answer))

const isRight = ({ uid, fault }: Review, text: string): boolean => {
  const answer = decodeAnswer(text)
  if (answer._tag === "None" || answer.value.response.uid !== uid) return false
  const { allowed, status } = answer.value.response
  if (fault === undefined) return allowed
  return !allowed && status?.code === 422 && status.details?.causes.map(({ field }) => field).join() === fault
}

/**
 * Calls a webhook as kube-apiserver does: over kept connections, with one request at a time on each. It offers only
 * HTTP/1.1 to a webhook that is not on its own loopback, so that a Service can spread the calls.
 */
export const connect = (
  target: { readonly port: number; readonly ca: string },
  reviews: ReadonlyArray<Review>,
): Effect.Effect<Load, never, Scope.Scope> =>
  Effect.gen(function* () {
    const agent = yield* Effect.acquireRelease(
      Effect.sync(() => new Agent({ ca: target.ca, keepAlive: true, ALPNProtocols: ["http/1.1"] })),
      (agent) => Effect.sync(() => agent.destroy()),
    )
    /** The last answer to each review that was found right, which spares the sender from decoding it again. */
    const accepted = new Map<Review, string>()

    const send = (review: Review) =>
      new Promise<void>((resolve, reject) => {
        const { path, headers, body } = review
        const options = { agent, host: loopback, port: target.port, method: "POST", path, headers }
        const sent = request(options, (response) => {
          let text = ""
          response.setEncoding("utf8").on("error", reject)
          response.on("data", (chunk) => (text += chunk))
          response.on("end", () => {
            const right = response.statusCode === 200 && (accepted.get(review) === text || isRight(review, text))
            if (!right) return reject(new Error(`${review.uid} got a wrong answer, ${response.statusCode}: ${text}`))
            accepted.set(review, text)
            resolve()
          })
        })
        sent.on("error", reject).end(body)
      })

    return (count) =>
      Effect.tryPromise({
        try: async (signal) => {
          const millis: Array<number> = []
          let next = 0
          const sendInTurn = async () => {
            while (next < count && !signal.aborted) {
              const start = performance.now()
              await send(reviews[next++ % reviews.length] as Review)
              millis.push(performance.now() - start)
            }
          }
          await Promise.all(Array.from({ length: connections }, sendInTurn))
          return millis
        },
        catch: (error) => new BenchError({ message: String(error) }),
      }).pipe(
        Effect.timeoutFail({
          duration: "2 minutes",
          onTimeout: () => new BenchError({ message: `${count} reviews were not answered in two minutes` }),
        }),
      )
  })
