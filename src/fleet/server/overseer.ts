// Starts the overseer: connects its services, serves the API, and runs the periodic jobs.
import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { errorMessage, LoricaError, messageWithHint } from "../../base/errors.js";
import { Replicas } from "../../ledger/postgres/replicas.js";
import { createApp } from "./app.js";
import { OverseerCredentials, serverOptions } from "./credentials.js";
import { LeaseIssuer } from "./lease-issuer.js";
import { LocalCopy } from "./local-copy.js";
import { Members } from "./members.js";
import { Metrics } from "./metrics.js";
import { OrderStore } from "./order-store.js";
import { Peers } from "./peers.js";
import { Quota } from "./quota.js";
import { Quoter } from "./quoter.js";
import { RateLimiter } from "./rate-limiter.js";
import type { OverseerServices } from "./route.js";
import { allRoutes } from "./routes/all.js";
import type { OverseerSecrets } from "./secrets.js";
import { dropExpired, openOverseerDatabase } from "./tables.js";

const CONNECTIONS = 10;
/**
 * Members and orders have their own pools, so that record queries cannot delay a lease, nor lease requests a
 * freeze.
 */
const MEMBER_CONNECTIONS = 4;
const ORDER_CONNECTIONS = 3;
const READ_ORDERS_EVERY_MS = 100;
const RELOAD_EVERY_MS = 250;
const ASK_PEERS_EVERY_MS = 1000;
const SAVE_COUNTS_EVERY_MS = 1000;
const AUDIT_EVERY_MS = 5000;
const TIDY_EVERY_MS = 60_000;

export interface OverseerOptions {
  /** Adds the web pages that are served beside the API. */
  readonly mountPages: (api: ReturnType<typeof createApp>, services: OverseerServices) => void;
  readonly secrets: OverseerSecrets;
  readonly databaseUrl: string;
  readonly host: string | undefined;
  readonly port: number;
  readonly svidFolder: string | undefined;
  readonly leaseMs: number;
  readonly certificateMs: number;
  readonly memberBytesPerSecond: number;
  readonly memberBytesMax: number;
  /** Stops the overseer. Nothing is lost, because nothing is acknowledged before it is in the database. */
  readonly signal: AbortSignal;
  onListening(address: AddressInfo): void;
  onNote(note: string): void;
}

/** Serves until `options.signal` is aborted. */
export async function runOverseer(options: OverseerOptions): Promise<void> {
  const { secrets, databaseUrl, certificateMs, signal, onNote } = options;
  const credentials = new OverseerCredentials(secrets, options.svidFolder);
  await credentials.refresh();
  const copy = await LocalCopy.open(secrets);
  const database = await openOverseerDatabase(databaseUrl, CONNECTIONS);
  const orderDatabase = await openOverseerDatabase(databaseUrl, ORDER_CONNECTIONS);
  const memberDatabase = await openOverseerDatabase(databaseUrl, MEMBER_CONNECTIONS);
  const orderStore = new OrderStore(orderDatabase, secrets, copy, onNote);
  const services: OverseerServices = {
    secrets,
    database,
    orderStore,
    replicas: await Replicas.open(database),
    members: new Members(memberDatabase, secrets, copy, onNote),
    peers: new Peers(secrets, credentials, copy, orderStore),
    limiter: new RateLimiter(options.memberBytesPerSecond),
    quota: new Quota(database, options.memberBytesMax),
    leaseIssuer: new LeaseIssuer(orderStore, secrets, options.leaseMs),
    metrics: new Metrics(),
    quoter: new Quoter(),
    certificateMs,
    onNote,
  };
  const { members, peers, quota } = services;
  const app = createApp(allRoutes(credentials), services);
  options.mountPages(app, services);
  const server = createServer(serverOptions(credentials.svid), getRequestListener(app.fetch));
  server.on("tlsClientError", () => services.metrics.add("handshakes_failed_total"));
  credentials.onChange = (svid, before) => {
    server.setSecureContext(serverOptions(svid));
    // A root that some of them relied on is gone.
    if (!svid.bundle.includes(before.bundle)) server.closeAllConnections();
  };

  let { epoch } = secrets;
  const reload = async (): Promise<void> => {
    try {
      secrets.reload();
    } finally {
      await credentials.refresh(); // A damaged key file must not let the certificate expire.
    }
    if (secrets.epoch !== epoch) onNote(`using the keys of rotation ${secrets.epoch}`);
    epoch = secrets.epoch;
  };
  const audit = async (): Promise<void> => {
    await members.table.audit();
    await orderStore.audit();
  };
  const tidy = async (): Promise<void> => {
    services.limiter.forgetIdle();
    await dropExpired(database).catch(() => {});
  };
  // Unsaved counts are retried next time.
  const saveCounts = (): Promise<void> => quota.save().catch(() => {});
  try {
    // Catch up before serving, so that a database that was rolled back during the downtime admits no removed
    // member.
    await peers.exchange();
    await orderStore.catchUp();
    await orderStore.catchUpWithCopy();
    await members.table.adoptUntaggedRows();
    const hadNoCopy = copy.memberStates().length === 0;
    await members.table.audit();
    options.onListening(await listen(server, options));
    if (hadNoCopy && copy.memberStates().length > 0)
      onNote(
        "this overseer had no local copy of the members and could not get one from another overseer, so it trusts the database about who was removed",
      );
    await Promise.all([
      repeat(
        () => orderStore.catchUp(),
        READ_ORDERS_EVERY_MS,
        "the orders can be read again",
        signal,
        onNote,
      ),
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
    await Promise.all([
      services.replicas.close(),
      database.close(),
      memberDatabase.close(),
      orderDatabase.close(),
    ]);
    copy.close();
  }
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

/**
 * Repeats `step` until `signal` is aborted. Logs the error when it starts to fail, and `recoveryNote` when it
 * recovers.
 */
async function repeat(
  step: () => Promise<void>,
  everyMs: number,
  recoveryNote: string,
  signal: AbortSignal,
  onNote: (note: string) => void,
): Promise<void> {
  for (let isFailing = false; !signal.aborted; await sleep(everyMs, undefined, { signal }).catch(() => {})) {
    const failure = await step().then(() => undefined, messageWithHint);
    if (isFailing !== (failure !== undefined)) onNote(failure ?? recoveryNote);
    isFailing = failure !== undefined;
  }
}
