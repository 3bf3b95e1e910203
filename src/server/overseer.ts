import { constants } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError } from "../errors.js";
import { type Svid, tlsOptions } from "../fleet/index.js";
import { Replicas } from "../ledger/index.js";
import { createApp } from "./app.js";
import { Credentials } from "./credentials.js";
import { Grantor } from "./grantor.js";
import { Members } from "./members.js";
import { Metrics } from "./metrics.js";
import { OrderBook } from "./order-book.js";
import { Quoter } from "./quoter.js";
import type { Parts } from "./route.js";
import { allRoutes } from "./routes/all.js";
import type { Secrets } from "./secrets.js";
import { dropExpired, openDatabase } from "./tables.js";

const CONNECTIONS = 10;
const ORDER_CONNECTIONS = 4;
const READ_ORDERS_EVERY_MS = 100;
const RELOAD_EVERY_MS = 1000;
const TIDY_EVERY_MS = 60_000;
const KEEP_ALIVE_MS = 65_000;
const RECEIVE_MS_MAX = 120_000;
const HANDSHAKE_MS_MAX = 10_000;

export interface OverseerOptions {
  readonly secrets: Secrets;
  readonly databaseUrl: string;
  readonly host: string | undefined;
  readonly port: number;
  readonly svidFolder: string | undefined;
  readonly leaseMs: number;
  readonly certificateMs: number;
  /** Ends it. Nothing is lost, as nothing is acknowledged before it is in the database. */
  readonly signal: AbortSignal;
  onListening(address: AddressInfo): void;
  onNote(note: string): void;
}

export async function runOverseer(options: OverseerOptions): Promise<void> {
  const { secrets, databaseUrl, certificateMs, signal, onNote } = options;
  const credentials = new Credentials(secrets, options.svidFolder);
  let svid = (await credentials.next()) as Svid;
  const database = await openDatabase(databaseUrl, CONNECTIONS);
  const orders = await openDatabase(databaseUrl, ORDER_CONNECTIONS);
  const book = new OrderBook(orders, secrets, onNote);
  const parts: Parts = {
    secrets,
    database,
    book,
    replicas: await Replicas.open(database),
    members: new Members(orders),
    grantor: new Grantor(book, secrets.leaseKey, options.leaseMs),
    metrics: new Metrics(),
    quoter: new Quoter(),
    certificateMs,
    onNote,
  };
  const routes = allRoutes(credentials);
  const server = createServer(serverOptions(svid), getRequestListener(createApp(routes, parts).fetch));
  server.on("tlsClientError", () => parts.metrics.add("handshakes_failed_total"));

  const reload = async (): Promise<void> => {
    const next = await credentials.next();
    if (!next) return;
    server.setSecureContext(serverOptions(next));
    if (next.bundle !== svid.bundle) server.closeAllConnections(); // One of them may rest on a root that has gone.
    svid = next;
  };
  try {
    await book.catchUp();
    options.onListening(await listen(server, options));
    await Promise.all([
      repeat(() => book.catchUp(), READ_ORDERS_EVERY_MS, "the database is back", signal, onNote),
      repeat(reload, RELOAD_EVERY_MS, "the SVID can be read again", signal, onNote),
      repeat(() => dropExpired(database).catch(() => {}), TIDY_EVERY_MS, "", signal, onNote),
    ]);
  } finally {
    server.close().closeAllConnections();
    await Promise.all([parts.replicas.close(), database.close(), orders.close()]);
  }
}

function serverOptions(svid: Svid): ServerOptions {
  return {
    ...tlsOptions(svid),
    requestCert: true,
    rejectUnauthorized: true,
    secureOptions: constants.SSL_OP_NO_TICKET, // A resumed session would skip the check of its certificate.
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: RECEIVE_MS_MAX,
    connectionsCheckingInterval: HANDSHAKE_MS_MAX,
    headersTimeout: HANDSHAKE_MS_MAX,
    handshakeTimeout: HANDSHAKE_MS_MAX,
  };
}

async function listen(server: Server, { host, port }: OverseerOptions): Promise<AddressInfo> {
  try {
    await once(server.listen({ host, port }), "listening");
    return server.address() as AddressInfo;
  } catch (error) {
    throw new LoricaError(
      "USAGE",
      `cannot listen: ${errorMessage(error)}`,
      "choose another address with --listen",
    );
  }
}

/** Tells when the step starts to fail, and when it is `mended`. */
async function repeat(
  step: () => Promise<void>,
  everyMs: number,
  mended: string,
  signal: AbortSignal,
  onNote: (note: string) => void,
): Promise<void> {
  for (let isFailing = false; !signal.aborted; await sleep(everyMs, undefined, { signal }).catch(() => {})) {
    const failure = await step().then(() => undefined, errorMessage);
    if (isFailing !== (failure !== undefined)) onNote(failure ?? mended);
    isFailing = failure !== undefined;
  }
}
