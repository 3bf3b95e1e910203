import { once } from "node:events";
import { connect, createServer, isIP, type Server, type Socket } from "node:net";
import { hostname } from "node:os";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { hostAndPort } from "../../base/urls.js";
import { allowsAddress, parseHostRule } from "../../policy/constitution/hosts.js";
import type { NetworkEvent } from "../../record/activity.js";
import type { ConnectAttempt, SocketBridge } from "../launcher/socket-bridge.js";
import type { NetworkAccess, NetworkTarget } from "./access.js";
import { hostListensOn, isConsole, isPublic, reachesLoopback, unmapIPv4 } from "./addresses.js";
import type { LeakScanner } from "./leaks.js";
import { HostNameTable } from "./names.js";
import { Relays, resetSocket } from "./relays.js";
import { serveDns } from "./resolver.js";
import { ServerNameCheck } from "./server-name.js";

const LOCALHOST = ["127.0.0.1", "::1"];
/** Connecting to one of these reaches the loopback. */
const UNSPECIFIED = ["0.0.0.0", "::"];
const INBOUND: NetworkTarget = { host: "" }; // Stands for a client of a published port, which is never essential.

type Destination = Pick<ConnectAttempt, "pid" | "address" | "port">;

/** Handles a connection to an address at which the warden itself is the server. */
export type EndpointHandler = (socket: Socket) => void;

/** Where network events are recorded. */
export interface NetworkRecorder {
  add(event: NetworkEvent): void;
  /**
   * Applies backpressure: await it before adding an event. It is pending while the record is behind, or lacks
   * a system call that the sandbox has already made.
   */
  waitForCapacity(): Promise<void>;
}

interface EgressParts {
  readonly access: NetworkAccess;
  readonly edge: SocketBridge;
  readonly record: NetworkRecorder;
  /** The warden's own endpoints, by their address inside the sandbox. */
  readonly endpoints: ReadonlyMap<string, EndpointHandler>;
  readonly leaks: LeakScanner;
  /**
   * Asks an operator to approve a connection. Resolves to the reason for refusal, or undefined if approved.
   */
  ask(place: NetworkTarget): Promise<string | undefined>;
  /** Called just before a connection is made. */
  beforeConnect(attempt: ConnectAttempt, place: NetworkTarget): void;
}

/**
 * The only path between a sandbox and the network. It answers the sandbox's DNS queries and decides on each
 * `connect`. For an allowed one it opens the outside connection itself, to an address that it has checked,
 * and relays the bytes. The agent never holds an outside socket, so a connection can be inspected, and cut at
 * any time.
 */
export class Egress {
  readonly #names = new HostNameTable();
  readonly #relays = new Relays();
  readonly #published: Server[] = [];
  readonly #reportedLookups = new Set<string>();

  private readonly access: NetworkAccess;
  private readonly edge: SocketBridge;
  private readonly record: NetworkRecorder;

  constructor(private readonly parts: EgressParts) {
    ({ access: this.access, edge: this.edge, record: this.record } = parts);
  }

  async open(): Promise<void> {
    serveDns(await this.edge.resolver, (name, wantsAddress) => this.#answer(name, wantsAddress));
    for (const { hostPort, port } of this.access.policy.publish) await this.#publish(hostPort, port);
  }

  async close(): Promise<void> {
    for (const server of this.#published) server.close();
    (await this.edge.resolver).close();
    await this.#relays.close();
  }

  /** Cuts the open connections that the level no longer permits. */
  restrict(): void {
    this.#relays.cut((place) => !this.access.containmentRefusal(place));
  }

  /** Decides on a `connect` call, whose thread is waiting for the answer. */
  handleConnect(attempt: ConnectAttempt): void {
    const { pid, port } = attempt;
    const address = unmapIPv4(attempt.address);
    const name = this.#names.nameAt(address);
    // A program may use either address for "localhost", so a rule for one of them covers both.
    const allowed = ([...LOCALHOST, ...UNSPECIFIED].includes(address) ? LOCALHOST : [address]).filter(
      (candidate) => this.access.ruleFor({ host: candidate, port }),
    );
    const endpoint = this.parts.endpoints.get(address);
    // Every address that might be dialled is checked, or another spelling of the loopback could bypass a
    // route.
    const routeRefusal = [name ?? address, ...allowed]
      .map((host) => this.access.routeRefusal({ host, port }))
      .find(Boolean);
    if (endpoint) void this.#connectToEndpoint(attempt, endpoint);
    else if (routeRefusal)
      this.#refuse(attempt, { op: "connect", pid, host: name ?? address, port }, routeRefusal);
    else if (name) this.#relays.awaitAtClose(this.#connectByName(attempt, name));
    else if (allowed.length > 0) this.#relays.awaitAtClose(this.#connectByAddress(attempt, address, allowed));
    else if (reachesLoopback(address)) attempt.keepInside();
    else
      this.#refuse(attempt, { op: "connect", pid, host: address, port }, "not an allowed address", address);
  }

  /**
   * Records a connection to the sandbox's own loopback that found nothing listening. It counts as refused if
   * the host has a service on that port, since that is probably what the program wanted.
   */
  noteUnanswered({ pid, address, port }: Destination): void {
    const host = unmapIPv4(address);
    const needs = hostAndPort(
      host.startsWith("127.") ? host : host.includes(":") ? "localhost" : "127.0.0.1",
      port,
    );
    const outcome = hostListensOn(port)
      ? { refused: "a service of the host", ...(!isConsole(host) && suggestRule(needs)) }
      : { error: "ECONNREFUSED" };
    this.record.add({ op: "connect", pid, host, port, ...outcome });
  }

  /** Resolves a name for the sandbox. Only an allowed name is ever sent to a real name server. */
  async #answer(name: string, wantsAddress: boolean): Promise<string | undefined> {
    await this.record.waitForCapacity();
    if (name === "localhost" || name.endsWith(".localhost")) return "127.0.0.1";
    // The sandbox's hosts file has this name for IPv4 only, so the C library asks here about IPv6.
    if (name === hostname().toLowerCase() && !this.access.ruleFor({ host: name })) return "127.0.0.1";
    const fail = (outcome: Partial<NetworkEvent>): void => {
      // Programs ask for several record types at once, which is recorded as one attempt.
      if (wantsAddress || !this.#reportedLookups.has(name))
        this.record.add({ op: "lookup", host: name, ...outcome });
      if (this.#reportedLookups.size > 1000) this.#reportedLookups.clear();
      this.#reportedLookups.add(name);
    };
    const rule = this.access.ruleFor({ host: name });
    const refused =
      this.parts.leaks.refusal(name, "a name lookup") ??
      (rule ? this.access.containmentRefusal({ host: name }) : this.access.routeRefusal({ host: name }));
    if (refused || !rule) {
      fail(refused ? { refused } : { refused: "not an allowed host", ...suggestRule(name) });
      return undefined;
    }
    // The name is not sent to a name server until an operator has approved the connection.
    if (rule === "ask") return this.#names.standInFor(name);
    try {
      // The name itself goes out to a name server, so it is recorded even if no connection follows.
      if (!this.#names.has(name)) this.record.add({ op: "lookup", host: name });
      const standIn = this.#names.standInFor(name);
      await this.#names.resolve(name);
      return standIn;
    } catch (error) {
      fail({ error: errorCode(error) ?? errorMessage(error) });
      if (errorCode(error) === "ENOTFOUND") return undefined;
      throw error;
    }
  }

  async #connectToEndpoint(attempt: ConnectAttempt, endpoint: EndpointHandler): Promise<void> {
    if (this.#relays.full) return attempt.fail("EMFILE");
    const socket = await attempt.divert();
    if (socket) endpoint(this.#relays.adopt(socket));
  }

  /**
   * True if the containment level permits the connection and, for an `ask` rule, an operator approves it.
   * Otherwise this refuses the attempt.
   */
  async #authorize(attempt: ConnectAttempt, host: string): Promise<boolean> {
    const place = { host, port: attempt.port };
    const mustAsk = this.access.ruleFor(place) === "ask";
    const refused =
      this.access.containmentRefusal(place) ?? (mustAsk ? await this.parts.ask(place) : undefined);
    if (refused) this.#refuse(attempt, { op: "connect", pid: attempt.pid, ...place }, refused);
    return !refused;
  }

  async #connectByAddress(attempt: ConnectAttempt, address: string, allowed: string[]): Promise<void> {
    const host = allowed.includes(address) ? address : (allowed[0] ?? address);
    if (await this.#authorize(attempt, host)) await this.#connect(attempt, host, allowed);
  }

  async #connectByName(attempt: ConnectAttempt, name: string): Promise<void> {
    const { pid, port } = attempt;
    const event = { op: "connect", pid, host: name, port } as const;
    if (!this.access.ruleFor(event)) return this.#refuse(attempt, event, "not an allowed port", name);
    if (!(await this.#authorize(attempt, name))) return;
    let addresses: string[];
    try {
      addresses = await this.#names.resolve(name);
    } catch (error) {
      this.record.add({ ...event, error: errorCode(error) ?? errorMessage(error) });
      return attempt.fail("EHOSTUNREACH");
    }
    const allowed = addresses.filter(
      (address) => allowsAddress(this.access.allRules, address, port) || isPublic(address),
    );
    if (allowed.length > 0) return this.#connect(attempt, name, allowed);
    const [address = ""] = addresses;
    this.#refuse(
      attempt,
      { ...event, address },
      `the name leads to ${address}, which is not public`,
      address,
    );
  }

  #refuse(attempt: ConnectAttempt, event: NetworkEvent, refused: string, needed?: string): void {
    this.record.add({
      ...event,
      refused,
      ...(needed && !(isIP(needed) && isConsole(needed)) && suggestRule(hostAndPort(needed, attempt.port))),
    });
    attempt.fail("EACCES");
  }

  async #connect(attempt: ConnectAttempt, host: string, addresses: readonly string[]): Promise<void> {
    if (addresses.some(isConsole))
      return this.#refuse(
        attempt,
        { op: "connect", pid: attempt.pid, host, port: attempt.port },
        "the operator's console, which nothing allows",
      );
    const event = { op: "connect", pid: attempt.pid, host, port: attempt.port } as const;
    if (this.#relays.full) {
      this.record.add({ ...event, refused: "too many open connections" });
      return attempt.fail("EMFILE");
    }
    const place = { host, port: attempt.port };
    this.parts.beforeConnect(attempt, place);
    const contained = this.access.containmentRefusal(place); // The level may have risen during the lookup.
    if (contained) return this.#refuse(attempt, event, contained);
    const outside = this.#relays.adopt(dial(addresses, attempt.port), place);
    outside.once("close", () => {
      const traffic = { op: "traffic", sent: outside.bytesWritten, received: outside.bytesRead } as const;
      if (this.access.level >= 1 && traffic.sent + traffic.received > 0)
        this.record.add({ ...event, ...traffic });
    });
    const reached = once(outside, "connect").then(
      () => this.#reportOutcome(event, { address: outside.remoteAddress }),
      (error) => this.#reportOutcome(event, { error: errorCode(error) ?? errorMessage(error) }),
    );
    // The caller's thread is blocked, so only a loopback connection is quick enough to wait for before
    // answering.
    if (addresses.every(reachesLoopback) && !(await reached)) return attempt.fail("ECONNREFUSED");

    const inside = await attempt.divert();
    if (!inside) return resetSocket(outside);
    this.#relays.adopt(inside, place);
    if (!(await reached)) return resetSocket(inside);
    const onMismatch = (refused: string): void => this.record.add({ ...event, refused });
    const checks = [
      ...(isIP(host) ? [] : [new ServerNameCheck(host, onMismatch)]),
      this.parts.leaks.filter(host, onMismatch),
    ];
    this.#relays.join(inside, outside, checks);
  }

  #reportOutcome(event: NetworkEvent, outcome: Pick<NetworkEvent, "address" | "error">): boolean {
    this.record.add({ ...event, ...outcome });
    return !outcome.error;
  }

  async #publish(hostPort: number, port: number): Promise<void> {
    const server = createServer(async (outside) => {
      this.#relays.adopt(outside, INBOUND);
      await this.record.waitForCapacity();
      const refused = this.access.containmentRefusal(INBOUND);
      if (refused) {
        this.record.add({ op: "accept", host: "127.0.0.1", port, refused });
        return resetSocket(outside);
      }
      const inside = this.#relays.full ? undefined : await this.edge.dial(port);
      this.record.add({ op: "accept", host: "127.0.0.1", port, ...(!inside && { error: "ECONNREFUSED" }) });
      if (inside) this.#relays.join(this.#relays.adopt(inside, INBOUND), outside);
      else resetSocket(outside);
    });
    this.#published.push(server);
    try {
      await once(server.listen(hostPort, "127.0.0.1"), "listening");
    } catch (error) {
      throw new LoricaError(
        "PORT_UNAVAILABLE",
        `port ${hostPort} of the host cannot be published on (${errorCode(error)})`,
        `choose another: --publish HOSTPORT:${port}`,
      );
    }
  }
}

/** Suggests `rule` as the way to allow a refused host, unless it is not a valid rule. */
function suggestRule(rule: string): Pick<NetworkEvent, "needs"> {
  try {
    parseHostRule(rule);
    return { needs: rule };
  } catch {
    return {};
  }
}

/**
 * Connects to one of the given addresses. Nothing is resolved again, so DNS rebinding cannot change the
 * target.
 */
function dial(addresses: readonly string[], port: number): Socket {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  return connect({
    host: "judged.invalid",
    port,
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: 1000,
    lookup: (_name, _options, deliver) => setImmediate(deliver, null, found),
  });
}
