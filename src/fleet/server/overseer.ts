import { constants } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server, type ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError, messageWithHint } from "../../base/errors.js";
import { Replicas } from "../../ledger/postgres/replicas.js";
import { type Svid, tlsOptions } from "../member/svid.js";
import { createApp } from "./app.js";
import { Credentials } from "./credentials.js";
import { Grantor } from "./grantor.js";
import { Load } from "./load.js";
import { LocalCopy } from "./local-copy.js";
import { Members } from "./members.js";
import { Metrics } from "./metrics.js";
import { OrderBook } from "./order-book.js";
import { Peers } from "./peers.js";
import { Quota } from "./quota.js";
import { Quoter } from "./quoter.js";
import type { Parts } from "./route.js";
import { allRoutes } from "./routes/all.js";
import type { Secrets } from "./secrets.js";
import { dropExpired, openDatabase } from "./tables.js";

const CONNECTIONS = 10;
/** Members and orders each have their own, so that no query of records delays a lease, and no crowd of leases a freeze. */
const MEMBER_CONNECTIONS = 4;
const ORDER_CONNECTIONS = 3;
const READ_ORDERS_EVERY_MS = 100;
const RELOAD_EVERY_MS = 250;
const ASK_PEERS_EVERY_MS = 1000;
const SAVE_COUNTS_EVERY_MS = 1000;
const AUDIT_EVERY_MS = 5000;
const TIDY_EVERY_MS = 60_000;
const KEEP_ALIVE_MS = 65_000;
const RECEIVE_MS_MAX = 120_000;
const HANDSHAKE_MS_MAX = 10_000;

export interface OverseerOptions {
  /** Adds the web pages that are served beside the API. */
  readonly mountPages: (api: ReturnType<typeof createApp>, parts: Parts) => void;
  readonly secrets: Secrets;
  readonly databaseUrl: string;
  readonly host: string | undefined;
  readonly port: number;
  readonly svidFolder: string | undefined;
  readonly leaseMs: number;
  readonly certificateMs: number;
  readonly memberBytesPerSecond: number;
  readonly memberBytesMax: number;
  /** Ends it. Nothing is lost, as nothing is acknowledged before it is in the database. */
  readonly signal: AbortSignal;
  onListening(address: AddressInfo): void;
  onNote(note: string): void;
}

export async function runOverseer(options: OverseerOptions): Promise<void> {
  const { secrets, databaseUrl, certificateMs, signal, onNote } = options;
  const credentials = new Credentials(secrets, options.svidFolder);
  await credentials.refresh();
  const copy = await LocalCopy.open(secrets);
  const database = await openDatabase(databaseUrl, CONNECTIONS);
  const orders = await openDatabase(databaseUrl, ORDER_CONNECTIONS);
  const roster = await openDatabase(databaseUrl, MEMBER_CONNECTIONS);
  const book = new OrderBook(orders, secrets, copy, onNote);
  const parts: Parts = {
    secrets,
    database,
    book,
    replicas: await Replicas.open(database),
    members: new Members(roster, secrets, copy, onNote),
    peers: new Peers(secrets, credentials, copy, book),
    load: new Load(options.memberBytesPerSecond),
    quota: new Quota(database, options.memberBytesMax),
    grantor: new Grantor(book, secrets, options.leaseMs),
    metrics: new Metrics(),
    quoter: new Quoter(),
    certificateMs,
    onNote,
  };
  const { members, peers, quota } = parts;
  const app = createApp(allRoutes(credentials), parts);
  options.mountPages(app, parts);
  const server = createServer(serverOptions(credentials.svid), getRequestListener(app.fetch));
  server.on("tlsClientError", () => parts.metrics.add("handshakes_failed_total"));
  credentials.onChange = (svid, before) => {
    server.setSecureContext(serverOptions(svid));
    if (!svid.bundle.includes(before.bundle)) server.closeAllConnections(); // One of them may rest on a root that has gone.
  };

  let { epoch } = secrets;
  const reload = async (): Promise<void> => {
    try {
      secrets.reload();
    } finally {
      await credentials.refresh(); // A damaged file must not let the certificate run out.
    }
    if (secrets.epoch !== epoch) onNote(`using the keys of rotation ${secrets.epoch}`);
    epoch = secrets.epoch;
  };
  const audit = async (): Promise<void> => {
    await members.table.audit();
    await book.audit();
  };
  const tidy = async (): Promise<void> => {
    parts.load.tidy();
    await dropExpired(database).catch(() => {});
  };
  const saveCounts = (): Promise<void> => quota.save().catch(() => {}); // They are kept for the next time.
  try {
    // Before any request, so that a database that was rolled back while this overseer was down lets nobody in.
    await peers.exchange();
    await book.catchUp();
    await book.catchUpWithCopy();
    await members.table.adoptReleasedRows();
    const isUninformed = copy.standings().length === 0;
    await members.table.audit();
    options.onListening(await listen(server, options));
    if (isUninformed && copy.standings().length > 0)
      onNote(
        "this overseer had no copy of the members and reached none that has, so it takes the database's word for who was removed",
      );
    await Promise.all([
      repeat(() => book.catchUp(), READ_ORDERS_EVERY_MS, "the orders can be read again", signal, onNote),
      repeat(reload, RELOAD_EVERY_MS, "the keys can be read again", signal, onNote),
      repeat(() => peers.exchange(), ASK_PEERS_EVERY_MS, "", signal, onNote),
      repeat(audit, AUDIT_EVERY_MS, "members and orders can be checked again", signal, onNote),
      repeat(saveCounts, SAVE_COUNTS_EVERY_MS, "", signal, onNote),
      repeat(tidy, TIDY_EVERY_MS, "", signal, onNote),
    ]);
  } finally {
    server.close().closeAllConnections();
    peers.close();
    await saveCounts();
    await Promise.all([parts.replicas.close(), database.close(), roster.close(), orders.close()]);
    copy.close();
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
    const failure = await step().then(() => undefined, messageWithHint);
    if (isFailing !== (failure !== undefined)) onNote(failure ?? mended);
    isFailing = failure !== undefined;
  }
}
