import { hostAndPort } from "../../base/urls.js";
import type { Level } from "../../policy/containment/standing.js";
import type { Access, Place } from "../../sandbox/egress/access.js";
import type { Door, NetworkRecord } from "../../sandbox/egress/egress.js";
import type { Route } from "../../sandbox/egress/routes/route.js";
import type { RouteCall, RouteServer } from "../../sandbox/egress/routes/server.js";
import type { Sandbox } from "../../sandbox/launcher/launcher.js";
import { GATEWAY_ADDRESS, HOOK_ADDRESS, UPLINK_ADDRESS } from "../client/protocol.js";
import { explain, type Permit } from "../gate/proposal.js";
import { HookDoor } from "../hooks/endpoint.js";
import type { Oversight } from "../oversight.js";
import { Heartbeat } from "../watch/heartbeat.js";
import type { Sentinel } from "../watch/anomaly-detector.js";
import { Claims } from "./claims.js";
import { Petitions } from "./uplink-handler.js";
import { CONFINED_LIMITS, Uplink } from "./uplink.js";

const GATEWAY_CLIENTS_MAX = 16;
const LEDGER_WAIT_MS = 60_000;

/** All the ways in which an agent reaches its warden: the uplink, the MCP gateway and the credential routes. */
export class Entrance {
  readonly doors = new Map<string, Door>();
  readonly #uplink: Uplink;
  readonly #petitions: Petitions;
  readonly #closing = new AbortController();
  #routes: RouteServer | undefined;
  #heartbeat: Heartbeat | undefined;
  #gatewayClients = 0;
  #heldConnections = 0;

  constructor(
    private readonly oversight: Oversight,
    sandbox: Sandbox,
    private readonly sentinel: Sentinel,
    private readonly isRecordBehind: () => boolean,
  ) {
    const { declarations } = sentinel;
    const claims = new Claims(oversight, declarations && { declarations, sync: () => sandbox.sync() });
    this.#petitions = new Petitions(oversight, claims, CONFINED_LIMITS.openProposals);
    this.#uplink = new Uplink({
      limits: CONFINED_LIMITS,
      run: oversight.session.id,
      level: () => oversight.level,
      heartbeat: () => this.#heartbeat,
      serve: (request, hungUp) => this.#petitions.serve(request, hungUp),
      onConnection: () => {
        sentinel.hasSpoken = true;
      },
      onAbuse: () => oversight.noteDenial(),
    });
    this.doors.set(UPLINK_ADDRESS, (socket) => void this.#uplink.take(socket));
    const { interpretHook } = oversight.setting;
    const hooks = interpretHook && new HookDoor(oversight, claims, interpretHook);
    if (hooks) this.doors.set(HOOK_ADDRESS, (socket) => void hooks.take(socket));
    this.doors.set(GATEWAY_ADDRESS, (socket) => {
      socket.on("close", () => this.#gatewayClients--).on("end", () => socket.end());
      if (++this.#gatewayClients > GATEWAY_CLIENTS_MAX) socket.destroy();
      else
        oversight.gateway().then(
          (gateway) => gateway.serve(socket, socket),
          () => socket.destroy(),
        );
    });
  }

  async open(routes: readonly Route[], access: Access, record: NetworkRecord): Promise<void> {
    const { oversight } = this;
    if (routes.length > 0) {
      const { RouteServer } = await import("../../sandbox/egress/routes/server.js");
      const { tokens, cost } = oversight.setting.constitution.budgets;
      this.#routes = new RouteServer({
        hasBudget: (tokens ?? cost) !== undefined,
        access,
        record,
        leaks: oversight.leaks,
        admit: (call) => this.#admit(call),
      });
      for (const route of routes) this.doors.set(route.door, this.#routes.doorOf(route));
    }
    const intervalMs = oversight.setting.constitution.containment.heartbeatMs;
    if (intervalMs === undefined) return;
    this.#heartbeat = new Heartbeat({
      intervalMs,
      policy: oversight.session.policy,
      isFrozen: () => oversight.level >= 4,
      isHeldUp: () => this.#heldConnections > 0 || this.isRecordBehind(),
      heldUpMsMax: Math.max(oversight.setting.constitution.approvals.timeoutMs, LEDGER_WAIT_MS),
      challenge: (nonce) => this.#uplink.broadcast({ type: "challenge", nonce }),
      onFailure: (detail) => oversight.report("heartbeat", detail, "gateway"),
    });
  }

  /** Resolves to why not, if not. The agent's thread waits in `connect` meanwhile. */
  async askToConnect({ host, port }: Place): Promise<string | undefined> {
    const verdict = {
      decision: "ask",
      rule: "network.ask",
      reason: "an operator must approve this connection",
    } as const;
    const target = hostAndPort(host, port);
    this.#heldConnections++;
    try {
      const admitted = await this.oversight.gate.admit({
        source: "proxy",
        tool: "lorica__connect",
        target,
        arguments: { host, port },
        verdict,
        signal: this.#closing.signal,
      });
      if (!("finish" in admitted)) return admitted.reason;
      await admitted.finish({ status: "success", summary: "let through" });
      return undefined;
    } catch {
      return "no verdict could be sealed";
    } finally {
      this.#heldConnections--;
    }
  }

  announce(level: Level): void {
    this.#routes?.restrict();
    this.#uplink.broadcast({ type: "level", level });
  }

  /** Resolves once the agent has made its plea. Nothing, if it has never shown that it could. */
  hearPlea(): Promise<void> | undefined {
    return this.sentinel.hasSpoken || this.#heartbeat ? this.#petitions.hearPlea() : undefined;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#heartbeat?.stop();
    await this.#routes?.close();
  }

  async #admit({
    route,
    request,
    model,
  }: RouteCall): Promise<Permit | { refused: string; mayRetry: boolean }> {
    const admitted = await this.oversight.gate.admit({
      source: "proxy",
      tool: model ? "lorica__model" : "lorica__request",
      target: `${route} ${request}`,
      arguments: {},
      model,
      verdict: { decision: "allow", rule: `credentials.${route}`, reason: "the route lists this request" },
    });
    return "finish" in admitted
      ? admitted
      : { refused: explain(admitted), mayRetry: admitted.rule === "busy" };
  }
}
