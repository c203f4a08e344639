import type { Socket } from "node:net"
import * as Refusal from "../Refusal.js"
import type { Backend, Route } from "../Routes.js"
import { Tally } from "./Tally.js"

/** What this process holds. */
export class Occupancy {
  /** Logged-in connections, by prefix. */
  readonly seats: Tally = new Tally()
  /** All connections, by pod. */
  readonly loads: Tally = new Tally()

  isFull(prefix: string, route: Route): boolean {
    return this.seats.of(prefix) >= route.maxConnections
  }
}

/** A connection to a tenant's backend. It is counted until its socket closes, whoever closes it. */
export class Link {
  readonly prefix: string
  readonly route: Route
  readonly backend: Backend
  readonly socket: Socket
  private readonly occupancy: Occupancy
  private isSeated = false

  constructor(occupancy: Occupancy, prefix: string, route: Route, backend: Backend, socket: Socket) {
    this.occupancy = occupancy
    this.prefix = prefix
    this.route = route
    this.backend = backend
    this.socket = socket
    occupancy.loads.add(backend.pod, 1)
    socket.on("close", () => {
      occupancy.loads.add(backend.pod, -1)
      if (this.isSeated) occupancy.seats.add(prefix, -1)
    })
  }

  /** Call it when the backend has accepted the login, so that nobody without a password can use up the limit. */
  seat(): Refusal.Refusal | undefined {
    if (this.socket.destroyed) return Refusal.unavailable()
    if (this.occupancy.isFull(this.prefix, this.route)) return Refusal.tooManyConnections()
    this.occupancy.seats.add(this.prefix, 1)
    this.isSeated = true
    return undefined
  }

  /** Takes the seat of the link that it replaces, so that a full tenant's connections can move too. */
  succeed(earlier: Link): void {
    if (!earlier.isSeated) this.occupancy.seats.add(this.prefix, 1)
    earlier.isSeated = false
    this.isSeated = true
  }
}
