// The definition of an API route. The access check, input validation and OpenAPI description all derive from
// it.
import type { z } from "zod";
import type { Postgres } from "../../ledger/postgres/database.js";
import type { Replicas } from "../../ledger/postgres/replicas.js";
import type { FleetMember, FleetRole } from "../../policy/orders/names.js";
import type { LeaseIssuer } from "./lease-issuer.js";
import type { Members } from "./members.js";
import type { Metrics } from "./metrics.js";
import type { OrderStore } from "./order-store.js";
import type { Peers } from "./peers.js";
import type { Quota } from "./quota.js";
import type { Quoter } from "./quoter.js";
import type { RateLimiter } from "./rate-limiter.js";
import type { OverseerSecrets } from "./secrets.js";

/** The services and settings that route handlers use. */
export interface OverseerServices {
  readonly secrets: OverseerSecrets;
  readonly database: Postgres;
  readonly replicas: Replicas;
  readonly members: Members;
  readonly orderStore: OrderStore;
  readonly peers: Peers;
  readonly limiter: RateLimiter;
  readonly quota: Quota;
  readonly leaseIssuer: LeaseIssuer;
  readonly metrics: Metrics;
  readonly quoter: Quoter;
  /** The lifetime of the certificates that the overseer issues. */
  readonly certificateMs: number;
  onNote(note: string): void;
}

/** The member that made a request. Its tenant comes from its certificate, never from the request. */
export interface Caller extends FleetMember {
  /** The fingerprints of the caller's and the overseer's TLS keys on this connection. */
  readonly key: string;
  readonly overseerKey: string;
}

export const READERS = ["operator", "auditor"] as const;
export const ANYONE = ["joining", "warden", ...READERS] as const;

export interface Route<Input = unknown, Body = unknown> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** The path, with `{name}` for each parameter. */
  readonly path: string;
  readonly summary: string;
  /** The roles that may call it. "joining" is the holder of a join token. */
  readonly roles: readonly (FleetRole | "joining")[];
  /** Set if a warden may call it before its TPM has attested its key. */
  readonly isBeforeAttestation?: true;
  /**
   * Set if a lease, a freeze or a removal depends on it. It then has its own rate limit, apart from the
   * member's other requests.
   */
  readonly isUrgent?: true;
  /** The schema of the path and query parameters. */
  readonly input?: z.ZodType<Input>;
  /**
   * The schema of the request body. Here and in `answer`, a string schema means plain text instead of JSON.
   */
  readonly body?: z.ZodType<Body>;
  readonly bodyBytesMax?: number;
  /** The schema of the response. It is used for its content type and for OpenAPI, and is not validated. */
  readonly answer: z.ZodType;
  /** Handles a validated request. An object is sent as JSON, and a string unchanged. */
  handle(
    request: { caller: Caller; input: Input; body: Body; disconnected: AbortSignal },
    services: OverseerServices,
  ): Promise<object | string>;
}

/** Infers the handler's argument types from the route's schemas. */
export function route<Input, Body>(definition: Route<Input, Body>): Route {
  return definition as Route;
}

export function isText(schema: z.ZodType | undefined): boolean {
  return schema?.def.type === "string";
}
