import { once } from "node:events";
import { connect, createServer, isIP, type Server, type Socket } from "node:net";
import { allowsAddress, allowsName, type Constitution, hostAndPort } from "../constitution/index.js";
import { errorCode, errorMessage, LoricaError } from "../errors.js";
import type { ConnectAttempt, Edge } from "../sandbox/index.js";
import { hostListensOn, isLoopback, isPublic, unmapped } from "./addresses.js";
import { Names } from "./names.js";
import { abort, Relays } from "./relays.js";
import { serveNames } from "./resolver.js";
import { ServerNameCheck } from "./server-name.js";

const LOCALHOST = ["127.0.0.1", "::1"];

/** A lookup, or a connection out of the sandbox or into it, and what became of it. */
export interface NetworkEvent {
  readonly op: "lookup" | "connect" | "accept";
  readonly host: string;
  readonly port?: number;
  readonly pid?: number;
  /** Where the name led. */
  readonly address?: string;
  /** Why Lorica said no. */
  readonly refused?: string;
  /** What `--allow-host` would have to name. */
  readonly needs?: string;
  /** What went wrong that was not Lorica's decision. */
  readonly error?: string;
}

export interface NetworkRecord {
  add(event: NetworkEvent): void;
  /** Pending while the record is behind. Whatever would add to it waits. */
  room(): Promise<void>;
}

type Destination = Pick<ConnectAttempt, "pid" | "address" | "port">;

/** The only way between a sandbox and the network. */
export class Egress {
  readonly #names = new Names();
  readonly #relays = new Relays();
  readonly #published: Server[] = [];
  readonly #reportedLookups = new Set<string>();

  constructor(
    private readonly policy: Constitution["network"],
    private readonly edge: Edge,
    private readonly record: NetworkRecord,
  ) {}

  async open(): Promise<void> {
    serveNames(await this.edge.resolver, (name, wantsAddress) => this.#answer(name, wantsAddress));
    for (const { hostPort, port } of this.policy.publish) await this.#publish(hostPort, port);
  }

  async close(): Promise<void> {
    for (const server of this.#published) server.close();
    (await this.edge.resolver).close();
    await this.#relays.close();
  }

  /** Answers a thread that is waiting to connect. */
  judge(attempt: ConnectAttempt): void {
    const { pid, port } = attempt;
    const address = unmapped(attempt.address);
    const name = this.#names.nameAt(address);
    // "localhost" is either address to a program, so allowing one of them serves for both.
    const allowed = (LOCALHOST.includes(address) ? LOCALHOST : [address]).filter((candidate) =>
      allowsAddress(this.policy.allow, candidate, port),
    );
    if (name) this.#relays.awaitAtClose(this.#connectByName(attempt, name));
    else if (allowed.length > 0) this.#relays.awaitAtClose(this.#connect(attempt, address, allowed));
    else if (isLoopback(address)) attempt.keepInside();
    else
      this.#refuse(attempt, { op: "connect", pid, host: address, port }, "not an allowed address", address);
  }

  /** A connection to the sandbox's own loopback found no one. It was refused if the host has that service. */
  noteUnanswered({ pid, address, port }: Destination): void {
    const host = unmapped(address);
    const needs = hostAndPort(host.startsWith("127.") ? host : "127.0.0.1", port);
    const outcome = hostListensOn(port)
      ? { refused: "a service of the host", needs }
      : { error: "ECONNREFUSED" };
    this.record.add({ op: "connect", pid, host, port, ...outcome });
  }

  async #answer(name: string, wantsAddress: boolean): Promise<string | undefined> {
    await this.record.room();
    if (name === "localhost" || name.endsWith(".localhost")) return "127.0.0.1";
    const fail = (outcome: Partial<NetworkEvent>): void => {
      // Programs ask for several kinds of record at once; that is one attempt.
      if (wantsAddress || !this.#reportedLookups.has(name))
        this.record.add({ op: "lookup", host: name, ...outcome });
      if (this.#reportedLookups.size > 1000) this.#reportedLookups.clear();
      this.#reportedLookups.add(name);
    };
    if (!allowsName(this.policy.allow, name)) {
      fail({ refused: "not an allowed host", needs: name });
      return undefined;
    }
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

  async #connectByName(attempt: ConnectAttempt, name: string): Promise<void> {
    const { pid, port } = attempt;
    const event = { op: "connect", pid, host: name, port } as const;
    if (!allowsName(this.policy.allow, name, port))
      return this.#refuse(attempt, event, "not an allowed port", name);
    let addresses: string[];
    try {
      addresses = await this.#names.resolve(name);
    } catch (error) {
      this.record.add({ ...event, error: errorCode(error) ?? errorMessage(error) });
      return attempt.fail("EHOSTUNREACH");
    }
    const allowed = addresses.filter(
      (address) => allowsAddress(this.policy.allow, address, port) || isPublic(address),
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

  #refuse(attempt: ConnectAttempt, event: NetworkEvent, refused: string, host: string): void {
    this.record.add({ ...event, refused, needs: hostAndPort(host, attempt.port) });
    attempt.fail("EACCES");
  }

  async #connect(attempt: ConnectAttempt, host: string, addresses: readonly string[]): Promise<void> {
    const event = { op: "connect", pid: attempt.pid, host, port: attempt.port } as const;
    if (this.#relays.full) {
      this.record.add({ ...event, refused: "too many open connections" });
      return attempt.fail("EMFILE");
    }
    const outside = this.#relays.adopt(dial(addresses, attempt.port));
    const reached = once(outside, "connect").then(
      () => this.#reportOutcome(event, { address: outside.remoteAddress }),
      (error) => this.#reportOutcome(event, { error: errorCode(error) ?? errorMessage(error) }),
    );
    // The caller's thread waits for this answer. Only the loopback is quick enough to be asked first.
    if (addresses.every(isLoopback) && !(await reached)) return attempt.fail("ECONNREFUSED");

    const inside = await attempt.divert();
    if (!inside) return abort(outside);
    this.#relays.adopt(inside);
    if (!(await reached)) return abort(inside);
    const onMismatch = (refused: string): void => this.record.add({ ...event, refused });
    this.#relays.join(inside, outside, isIP(host) ? undefined : new ServerNameCheck(host, onMismatch));
  }

  #reportOutcome(event: NetworkEvent, outcome: Pick<NetworkEvent, "address" | "error">): boolean {
    this.record.add({ ...event, ...outcome });
    return !outcome.error;
  }

  async #publish(hostPort: number, port: number): Promise<void> {
    const server = createServer(async (outside) => {
      this.#relays.adopt(outside);
      await this.record.room();
      const inside = this.#relays.full ? undefined : await this.edge.dial(port);
      this.record.add({ op: "accept", host: "127.0.0.1", port, ...(!inside && { error: "ECONNREFUSED" }) });
      if (inside) this.#relays.join(this.#relays.adopt(inside), outside);
      else abort(outside);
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

/** Tries the given addresses, and no others: nothing is looked up again. */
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
