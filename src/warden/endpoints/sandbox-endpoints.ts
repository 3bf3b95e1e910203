import type { Clock } from "../../base/clock.js";
import { hostAndPort } from "../../base/urls.js";
import type { Level } from "../../policy/containment/levels.js";
import type { NetworkAccess, NetworkTarget } from "../../sandbox/egress/access.js";
import type { EndpointHandler, NetworkRecorder } from "../../sandbox/egress/egress.js";
import type { LeakScanner } from "../../sandbox/egress/leaks.js";
import type { CredentialRoute } from "../../sandbox/egress/routes/route.js";
import type { RouteCall, RouteServer } from "../../sandbox/egress/routes/server.js";
import type { Sandbox } from "../../sandbox/launcher/launcher.js";
import { GATEWAY_ADDRESS, HOOK_ADDRESS, UPLINK_ADDRESS } from "../client/protocol.js";
import { explainGateRefusal, type Permit } from "../gate/proposal.js";
import { HookEndpoint } from "../hooks/endpoint.js";
import type { HookInterpreter } from "../hooks/model.js";
import type { FindingSink, LevelView } from "../level/model.js";
import type { AgentServices } from "../session/agent-services.js";
import type { RunWriter } from "../session/run-writer.js";
import type { AnomalyDetector } from "../watch/anomaly-detector.js";
import { Heartbeat } from "../watch/heartbeat.js";
import { Claims } from "./claims.js";
import { CONFINED_LIMITS, UplinkConnection } from "./uplink.js";
import { UplinkHandler } from "./uplink-handler.js";

const GATEWAY_CLIENTS_MAX = 16;
const LEDGER_WAIT_MS = 60_000;

/** What the endpoints need beyond the things that every sandbox has. */
export interface AgentEndpointParts {
  readonly services: AgentServices;
  readonly run: Pick<RunWriter, "seal">;
  /** Without it there is no endpoint for hooks. */
  readonly interpretHook: HookInterpreter | undefined;
  /** Receives the host's id for the conversation, at each of its hooks. */
  onConversation(id: string): void;
}

interface EndpointParts extends AgentEndpointParts {
  readonly levels: LevelView & FindingSink;
  readonly leaks: LeakScanner;
  readonly clock: Clock;
  readonly sandbox: Pick<Sandbox, "sync">;
  readonly detector: Pick<AnomalyDetector, "declarations" | "hasConnected">;
  /** True while the warden slows the agent down in order to catch up with recording. */
  isRecordBehind(): boolean;
}

/**
 * Every way in which a confined agent can reach its warden: the uplink, hooks, the MCP gateway and credential
 * routes.
 */
export class SandboxEndpoints {
  readonly handlers = new Map<string, EndpointHandler>();
  readonly #claims: Claims;
  readonly #uplink: UplinkConnection;
  readonly #handler: UplinkHandler;
  readonly #closing = new AbortController();
  #routes: RouteServer | undefined;
  #heartbeat: Heartbeat | undefined;
  #gatewayClients = 0;
  #usesGateway = false;
  #heldConnections = 0;

  constructor(private readonly parts: EndpointParts) {
    const { services, run, levels, clock, sandbox, detector, interpretHook, onConversation } = parts;
    const { declarations } = detector;
    const claims = new Claims(services, declarations && { declarations, sync: () => sandbox.sync() });
    this.#claims = claims;
    const onAbuse = (): void => levels.noteDenial();
    this.#handler = new UplinkHandler({
      services,
      claims,
      run,
      openProposalsMax: CONFINED_LIMITS.openProposals,
      onAbuse,
    });
    this.#uplink = new UplinkConnection({
      limits: CONFINED_LIMITS,
      clock,
      run: services.session.id,
      level: () => levels.level,
      heartbeat: () => this.#heartbeat,
      serve: (request, hungUp) => this.#handler.serve(request, hungUp),
      onConnection: () => {
        detector.hasConnected = true;
      },
      onAbuse,
    });
    this.handlers.set(UPLINK_ADDRESS, (socket) => void this.#uplink.accept(socket));
    const hooks = interpretHook && new HookEndpoint({ services, claims, interpretHook, onConversation });
    if (hooks) this.handlers.set(HOOK_ADDRESS, (socket) => void hooks.accept(socket));
    this.handlers.set(GATEWAY_ADDRESS, (socket) => {
      this.#usesGateway = true;
      socket.on("close", () => this.#gatewayClients--).on("end", () => socket.end());
      if (++this.#gatewayClients > GATEWAY_CLIENTS_MAX) socket.destroy();
      else
        services.gateway().then(
          (gateway) => gateway.serve(socket, socket),
          () => socket.destroy(),
        );
    });
  }

  async open(
    routes: readonly CredentialRoute[],
    access: NetworkAccess,
    record: NetworkRecorder,
  ): Promise<void> {
    const { services, run, levels, leaks, clock, detector, isRecordBehind } = this.parts;
    if (routes.length > 0) {
      const { RouteServer } = await import("../../sandbox/egress/routes/server.js");
      const { ModelRouteGate } = await import("./model-route.js");
      const { RouteMessages } = await import("./route-messages.js");
      const { tokens, cost } = services.spec.constitution.budgets;
      this.#routes = new RouteServer({
        hasBudget: (tokens ?? cost) !== undefined,
        access,
        record,
        leaks,
        clock,
        tools: new ModelRouteGate({
          services,
          claims: this.#claims,
          level: () => levels.level,
          usesUplink: () => detector.hasConnected,
          usesGateway: () => this.#usesGateway,
        }),
        messages: new RouteMessages(services, run),
        admit: (call) => this.#admit(call),
      });
      for (const route of routes) this.handlers.set(route.localAddress, this.#routes.createHandler(route));
    }
    const intervalMs = services.spec.constitution.containment.heartbeatMs;
    if (intervalMs === undefined) return;
    this.#heartbeat = new Heartbeat({
      clock,
      intervalMs,
      policy: services.session.policy,
      isFrozen: () => levels.level >= 4,
      isHeldUp: () => this.#heldConnections > 0 || isRecordBehind(),
      heldUpMsMax: Math.max(services.spec.constitution.approvals.timeoutMs, LEDGER_WAIT_MS),
      challenge: (nonce) => this.#uplink.broadcast({ type: "challenge", nonce }),
      onFailure: (detail) => levels.report("heartbeat", detail, "gateway"),
    });
  }

  /**
   * Holds a connection for an operator's approval, while the agent's thread waits in `connect`. Resolves to
   * the reason if it is refused, and to undefined if it may proceed.
   */
  async askToConnect({ host, port }: NetworkTarget): Promise<string | undefined> {
    const verdict = {
      decision: "ask",
      rule: "network.ask",
      reason: "an operator must approve this connection",
    } as const;
    const target = hostAndPort(host, port);
    this.#heldConnections++;
    try {
      const admitted = await this.parts.services.gate.admit({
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

  /**
   * Resolves once the agent has made its final statement. Returns undefined if the agent is not known to use
   * the uplink.
   */
  awaitPlea(): Promise<void> | undefined {
    return this.parts.detector.hasConnected || this.#heartbeat ? this.#handler.awaitPlea() : undefined;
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
    const admitted = await this.parts.services.gate.admit({
      source: "proxy",
      tool: model ? "lorica__model" : "lorica__request",
      target: `${route} ${request}`,
      arguments: {},
      model,
      verdict: { decision: "allow", rule: `credentials.${route}`, reason: "the route lists this request" },
    });
    return "finish" in admitted
      ? admitted
      : { refused: explainGateRefusal(admitted), mayRetry: admitted.rule === "busy" };
  }
}
