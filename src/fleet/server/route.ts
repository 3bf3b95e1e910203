import type { z } from "zod";
import type { Postgres } from "../../ledger/postgres/database.js";
import type { Replicas } from "../../ledger/postgres/replicas.js";
import type { Member, Role } from "../../policy/orders/names.js";
import type { Grantor } from "./grantor.js";
import type { Load } from "./load.js";
import type { Members } from "./members.js";
import type { Metrics } from "./metrics.js";
import type { OrderBook } from "./order-book.js";
import type { Peers } from "./peers.js";
import type { Quota } from "./quota.js";
import type { Quoter } from "./quoter.js";
import type { Secrets } from "./secrets.js";

/** All that a route works with. */
export interface Parts {
  readonly secrets: Secrets;
  readonly database: Postgres;
  readonly replicas: Replicas;
  readonly members: Members;
  readonly book: OrderBook;
  readonly peers: Peers;
  readonly load: Load;
  readonly quota: Quota;
  readonly grantor: Grantor;
  readonly metrics: Metrics;
  readonly quoter: Quoter;
  /** Of the certificates that it issues. */
  readonly certificateMs: number;
  onNote(note: string): void;
}

/** Who is asking. The tenant comes from the certificate, and never from a request. */
export interface Caller extends Member {
  /** The fingerprints of the two keys of this connection. */
  readonly key: string;
  readonly overseerKey: string;
}

export const READERS = ["operator", "auditor"] as const;
export const ANYONE = ["joining", "warden", ...READERS] as const;

export interface Route<Input = unknown, Body = unknown> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** With `{name}` for a parameter. */
  readonly path: string;
  readonly summary: string;
  readonly roles: readonly (Role | "joining")[];
  /** A warden whose TPM has yet to vouch for its key may call it. */
  readonly isBeforeAttestation?: true;
  /** A lease, a freeze or a removal depends on it, so it does not count against the rate that a member has for the rest. */
  readonly isUrgent?: true;
  /** The parameters of the path and of the query. */
  readonly input?: z.ZodType<Input>;
  /** A string stands for a body of plain text, here and in `answer`. */
  readonly body?: z.ZodType<Body>;
  readonly bodyBytesMax?: number;
  readonly answer: z.ZodType;
  /** A string is sent as it is. */
  handle(
    request: { caller: Caller; input: Input; body: Body; hungUp: AbortSignal },
    parts: Parts,
  ): Promise<object | string>;
}

export function route<Input, Body>(definition: Route<Input, Body>): Route {
  return definition as Route;
}

export function isText(shape: z.ZodType | undefined): boolean {
  return shape?.def.type === "string";
}
