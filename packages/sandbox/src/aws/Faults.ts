import type { Fault, Injection } from "../control/Protocol.js"
import { Refusal } from "./Rule.js"

/** The faults that wait for the host's calls. */
export class Faults {
  private waiting: Array<{ readonly action: string; readonly fault: Fault; left: number }> = []

  inject({ action, fault, times = 1 }: Injection): void {
    this.waiting.push({ action, fault, left: times })
  }

  clear(): void {
    this.waiting = []
  }

  /** Uses up one turn of the oldest fault for this action. */
  take(action: string): Fault | undefined {
    const next = this.waiting.find((candidate) => candidate.action === action && candidate.left > 0)
    if (next) next.left--
    return next?.fault
  }
}

/** What a service says when it throttles or denies. */
export const refusalOf = (fault: "throttle" | "deny", service: string): Refusal => {
  if (fault === "deny") {
    const code = service === "ec2" ? "UnauthorizedOperation" : "AccessDenied"
    return new Refusal({ status: 403, code, message: "You are not authorized to perform this operation." })
  }
  const code = service === "ec2" ? "RequestLimitExceeded" : service === "s3" ? "SlowDown" : "Throttling"
  return new Refusal({ status: code === "Throttling" ? 400 : 503, code, message: "Rate exceeded." })
}
