import type { Clock } from "../../base/clock.js";
import { errorMessage, LoricaError, messageWithHint } from "../../base/errors.js";
import { isWithin, tracePath } from "../../base/paths.js";
import { redactText } from "../../base/secrets.js";
import { reservedSecretVariables } from "../../policy/constitution/environment.js";
import type { Constitution, ServerPolicy } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { findServerCode } from "../../sandbox/boundary/server-code.js";
import { createExposure } from "../../sandbox/boundary/trusted-programs.js";
import type { DraftRun } from "../../sandbox/draft/run.js";
import { readSecret } from "../../sandbox/egress/routes/route.js";
import type { SandboxedCommand, SandboxParts } from "../confined/sandboxed-command.js";
import type { LocalServer, UpstreamAddress } from "../gate/mcp/upstream.js";

const CRASH_CHARACTERS_MAX = 500;
const STDERR_CHARACTERS_KEPT = 4000;
const EXIT_GRACE_MS = 500;

/** What a local server needs from the session in order to start. */
interface ServerHost {
  /** Values to keep out of the server's records and out of messages about it. */
  readonly secrets: readonly string[];
  readonly clock: Clock;
  note(text: string): void;
  buildSandbox(server: Pick<SandboxParts, "spec" | "command" | "boundary">): Promise<SandboxedCommand>;
}

interface ServerLaunch {
  readonly spec: RunSpec;
  readonly command: readonly string[];
  /** The variables that the agent's own settings give it. */
  readonly variables: Readonly<Record<string, string>>;
}

/** Resolves the constitution's MCP servers to commands, URLs and credentials. */
export class McpServers {
  /** The paths of the local servers' code, which the agent must not be able to change. */
  readonly code: string[] = [];
  /** The tokens and variable values that only servers get. */
  readonly secrets: string[] = [];
  readonly #local = new Map<string, ServerLaunch>();
  readonly #remote = new Map<string, UpstreamAddress>();
  readonly #failures = new Map<string, LoricaError>();

  constructor(
    spec: RunSpec,
    writable: readonly string[],
    private readonly draft?: DraftRun,
  ) {
    const servers = Object.entries(spec.constitution.servers);
    const allWritable = [
      ...writable,
      ...servers.flatMap(([, { write }]) => write.map((path) => tracePath(path).real)),
    ];
    const exposure = createExposure(spec.home, writable, spec.constitution);
    for (const [name, server] of servers) {
      try {
        const given = Object.entries(process.env).flatMap(([variable, value = ""]) =>
          matchesAny(server.environment, variable) ? value : [],
        );
        const token = server.key && readSecret(server.key, `server ${name}`);
        // The constitution holds only an outline of a server that `--allow-mcp` requested.
        const requested = spec.profile?.servers.get(name);
        const secrets = [token ?? "", ...given, ...(requested?.secrets ?? [])];
        this.secrets.push(...secrets.filter(({ length }) => length >= 8));
        if (server.url) {
          const headers = token ? { authorization: `Bearer ${token}` } : (requested?.headers ?? {});
          this.#remote.set(name, { url: requested?.url ?? server.url, headers });
          continue;
        }
        const whole = { ...server, command: requested?.command ?? server.command };
        const { command, paths } = findServerCode(name, whole, allWritable, exposure);
        this.code.push(...paths);
        // The agent must not reach the user's logins through it. A folder stays if the server's code is there.
        const logins = (requested ? (spec.profile?.hidden ?? []) : []).filter(
          (hidden) => !paths.some((path) => isWithin(tracePath(path).real, tracePath(hidden).real)),
        );
        const constitution = deriveServerPolicy(server, paths, spec, logins);
        const serverSpec = { profile: undefined, constitution, server: { name, writable: allWritable } };
        this.#local.set(name, {
          spec: { ...spec, ...serverSpec },
          command,
          variables: requested?.variables ?? {},
        });
      } catch (error) {
        if (!(error instanceof LoricaError)) throw error;
        this.#failures.set(name, error);
      }
    }
  }

  /** Throws if a server could never start. Without this check, such a server is only unavailable. */
  requireAllUsable(): void {
    const [failure] = this.#failures.values();
    if (failure) throw failure;
  }

  /** Says how the gateway reaches each server. A local one starts only when the gateway first needs it. */
  addresses(host: ServerHost): Record<string, UpstreamAddress> {
    const local = Array.from(this.#local, ([name, launch]) => [
      name,
      { start: () => this.#start(launch, host) },
    ]);
    const unusable = Array.from(this.#failures, ([name, error]) => [
      name,
      { start: () => Promise.reject(new Error(messageWithHint(error))) },
    ]);
    return Object.fromEntries([...local, ...this.#remote, ...unusable]);
  }

  /**
   * Starts a local server in its own sandbox. It gets its own run in the agent's chain, and shares the
   * agent's level.
   */
  async #start({ spec, command, variables }: ServerLaunch, host: ServerHost): Promise<LocalServer> {
    const { buildBoundary } = await import("../../sandbox/boundary/boundary.js");
    const boundary = buildBoundary(spec, {
      routes: [],
      code: this.code,
      secrets: host.secrets,
      draft: this.draft,
    });
    for (const note of boundary.notes) host.note(`server ${spec.server?.name}: ${note}`);
    const server = await host.buildSandbox({
      spec,
      command,
      boundary: { ...boundary, environment: { ...boundary.environment, ...variables } },
    });
    const { stdin, stdout, stderr } = server.sandbox.pipes;
    let stderrTail = "";
    stderr.setEncoding("utf8").on("data", (text) => {
      stderrTail = (stderrTail + text).slice(-STDERR_CHARACTERS_KEPT);
    });

    let isStopping = false;
    let hasQuit = false;
    const ended = server
      .run()
      .finally(() => server.release())
      .then(
        ({ closing, quarantined, notes }) => {
          for (const note of notes) host.note(`server ${spec.server?.name}: ${note}`);
          for (const { path, reason } of quarantined)
            host.note(`server ${spec.server?.name} left ${path}, ${reason}; it is quarantined`);
          const crash = summarizeCrash(redactText(stderrTail, host.secrets));
          return `${closing.error ?? `it exited with ${closing.code}`}${crash && `: ${crash}`}`;
        },
        (error) => errorMessage(error),
      );
    const noteQuit = (): void => {
      hasQuit ||= !isStopping;
    };
    stdin.on("error", noteQuit);
    stdout.on("error", noteQuit).on("end", noteQuit);
    const stop = async (): Promise<string | undefined> => {
      isStopping = true;
      stdin.end();
      const cancelKill = host.clock.after(EXIT_GRACE_MS, () => server.sandbox.kill());
      const ending = await ended;
      cancelKill();
      return hasQuit ? ending : undefined;
    };
    return { stdin, stdout, stop };
  }
}

/**
 * Derives the constitution for a server's sandbox. Whatever is denied to the agent is denied to the server
 * too, except its own variables.
 */
function deriveServerPolicy(
  server: ServerPolicy,
  code: readonly string[],
  { constitution: agentPolicy, profile }: RunSpec,
  hidden: readonly string[],
): Constitution {
  const blank = defaultConstitution();
  const isOwn = (pattern: string): boolean => server.environment.some((name) => matchesAny([pattern], name));
  const deny = [
    ...agentPolicy.environment.deny,
    ...reservedSecretVariables(agentPolicy),
    ...(profile?.withheld ?? []),
  ].filter((pattern) => !isOwn(pattern));
  return {
    ...blank,
    files: {
      read: [...server.read, ...code],
      write: server.write,
      deny: [...agentPolicy.files.deny, ...hidden],
    },
    network: { ...blank.network, allow: server.hosts, essential: agentPolicy.network.essential },
    environment: { allow: server.environment, deny, set: {} },
    limits: { ...agentPolicy.limits, timeMs: undefined },
    containment: { ...agentPolicy.containment, declared: false, heartbeatMs: undefined },
    record: { ...blank.record, reads: agentPolicy.record.reads },
    sources: agentPolicy.sources,
  };
}

/** Picks the line of `stderr` that explains a crash. Node prints a stack and its version after that line. */
function summarizeCrash(stderr: string): string {
  const lines = stderr.trim().split("\n");
  const cause = lines.findLast((line) => /^[\w.]*(?:Error|Exception)\b/.test(line));
  return cause?.slice(0, CRASH_CHARACTERS_MAX) ?? lines.slice(-3).join(" | ").slice(-CRASH_CHARACTERS_MAX);
}
