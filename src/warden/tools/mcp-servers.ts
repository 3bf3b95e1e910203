import { errorMessage } from "../../base/errors.js";
import { tracePath } from "../../base/paths.js";
import { redactText } from "../../base/secrets.js";
import type { Clock } from "../../base/time-source.js";
import { keptFromAgent } from "../../policy/constitution/environment.js";
import type { Constitution, ServerPolicy } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import { serverCode } from "../../sandbox/boundary/server-code.js";
import { exposureOf } from "../../sandbox/boundary/unconfined.js";
import { readSecret } from "../../sandbox/egress/routes/route.js";
import type { SandboxedCommand, SandboxParts } from "../confinement.js";
import type { Address, LocalServer } from "../gate/mcp/upstream.js";

const GIST_CHARACTERS_MAX = 500;
const STDERR_CHARACTERS_KEPT = 4000;
const LEAVE_MS = 500;

/** What a local server needs from the session in order to start. */
interface ServerHost {
  /** Values to keep out of the server's records and out of messages about it. */
  readonly secrets: readonly string[];
  readonly clock: Clock;
  note(text: string): void;
  buildSandbox(server: Pick<SandboxParts, "setting" | "command" | "boundary">): Promise<SandboxedCommand>;
}

interface ServerLaunch {
  readonly setting: Setting;
  readonly command: readonly string[];
}

/** The constitution's MCP servers, made concrete. Throws if one could never start. */
export class McpServers {
  /** What the agent must not be able to change. */
  readonly code: string[] = [];
  /** The values that only servers get. */
  readonly secrets: string[] = [];
  readonly #local = new Map<string, ServerLaunch>();
  readonly #remote = new Map<string, Address>();

  constructor(setting: Setting, writable: readonly string[]) {
    const servers = Object.entries(setting.constitution.servers);
    const allWritable = [
      ...writable,
      ...servers.flatMap(([, { write }]) => write.map((path) => tracePath(path).real)),
    ];
    for (const [name, server] of servers) {
      const given = Object.entries(process.env).filter(([variable]) =>
        matchesAny(server.environment, variable),
      );
      const token = server.key && readSecret(server.key, `server ${name}`);
      this.secrets.push(
        ...[token, ...given.map(([, value]) => value)].filter(
          (value): value is string => (value?.length ?? 0) >= 8,
        ),
      );
      if (server.url) this.#remote.set(name, { url: server.url, token });
      else {
        const { command, paths } = serverCode(
          name,
          server,
          allWritable,
          exposureOf(setting.home, writable, setting.constitution),
        );
        this.code.push(...paths);
        const constitution = constitutionOf(server, paths, setting.constitution);
        const own = { profile: undefined, constitution, server: { name, writable: allWritable } };
        this.#local.set(name, { setting: { ...setting, ...own }, command });
      }
    }
  }

  /** Says how the gateway reaches each server. A local one starts only when the gateway first needs it. */
  addresses(host: ServerHost): Record<string, Address> {
    const local = Array.from(this.#local, ([name, launch]) => [
      name,
      { start: () => this.#start(launch, host) },
    ]);
    return Object.fromEntries([...local, ...this.#remote]);
  }

  /** A local server is a run of its own, in the agent's chain and at the agent's level. */
  async #start({ setting, command }: ServerLaunch, host: ServerHost): Promise<LocalServer> {
    const { drawBoundary } = await import("../../sandbox/boundary/boundary.js");
    const boundary = drawBoundary(setting, { routes: [], code: this.code, secrets: host.secrets });
    for (const note of boundary.notes) host.note(`server ${setting.server?.name}: ${note}`);
    const server = await host.buildSandbox({ setting, command, boundary });
    const { stdin, stdout, stderr } = server.sandbox.pipes;
    let lastWords = "";
    stderr.setEncoding("utf8").on("data", (text) => {
      lastWords = (lastWords + text).slice(-STDERR_CHARACTERS_KEPT);
    });

    let isStopping = false;
    let hasLeft = false;
    const ended = server
      .run()
      .finally(() => server.release())
      .then(
        ({ closing, quarantined, notes }) => {
          for (const note of notes) host.note(`server ${setting.server?.name}: ${note}`);
          for (const { path, reason } of quarantined)
            host.note(`server ${setting.server?.name} left ${path}, ${reason}; it is quarantined`);
          const said = gistOf(redactText(lastWords, host.secrets));
          return `${closing.error ?? `it exited with ${closing.code}`}${said && `: ${said}`}`;
        },
        (error) => errorMessage(error),
      );
    const noteLeaving = (): void => {
      hasLeft ||= !isStopping;
    };
    stdin.on("error", noteLeaving);
    stdout.on("error", noteLeaving).on("end", noteLeaving);
    const stop = async (): Promise<string | undefined> => {
      isStopping = true;
      stdin.end();
      const cancelKill = host.clock.after(LEAVE_MS, () => server.sandbox.kill());
      const ending = await ended;
      cancelKill();
      return hasLeft ? ending : undefined;
    };
    return { stdin, stdout, stop };
  }
}

/** What is out of the agent's reach stays out of its servers'. */
function constitutionOf(server: ServerPolicy, code: readonly string[], agents: Constitution): Constitution {
  const blank = defaultConstitution();
  const isOwn = (pattern: string): boolean => server.environment.some((name) => matchesAny([pattern], name));
  const deny = [...agents.environment.deny, ...keptFromAgent(agents)].filter((pattern) => !isOwn(pattern));
  return {
    ...blank,
    files: { read: [...server.read, ...code], write: server.write, deny: agents.files.deny },
    network: { ...blank.network, allow: server.hosts, essential: agents.network.essential },
    environment: { allow: server.environment, deny, set: {} },
    limits: { ...agents.limits, timeMs: undefined },
    containment: { ...agents.containment, declared: false, heartbeatMs: undefined },
    record: { ...blank.record, reads: agents.record.reads },
    sources: agents.sources,
  };
}

/** Node ends a crash with a stack and its own version, well below the line that names the cause. */
function gistOf(stderr: string): string {
  const lines = stderr.trim().split("\n");
  const cause = lines.findLast((line) => /^[\w.]*(?:Error|Exception)\b/.test(line));
  return cause?.slice(0, GIST_CHARACTERS_MAX) ?? lines.slice(-3).join(" | ").slice(-GIST_CHARACTERS_MAX);
}
