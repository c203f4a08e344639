import type { Server } from "node:net"
import { type Address, bind } from "@infra/core/internal/light"
import { Effect } from "effect"
import { StartError } from "../StartError.js"

const backlog = 4096

/** Gives the port. Closing the server is the caller's business. */
export const listen = (server: Server, address: Address): Effect.Effect<number, StartError> =>
  Effect.mapError(bind(server, address, backlog), ({ message }) => new StartError({ message }))
