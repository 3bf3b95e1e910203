// The only way to start a session: `lorica run`, `lorica mcp`, `lorica uplink`, hooks and Lorica's own loop
// all use it.
import { randomUUID } from "node:crypto";
import { type Clock, SYSTEM_CLOCK } from "../../base/clock.js";
import { tracePath } from "../../base/paths.js";
import { secretValues } from "../../base/secrets.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { decode } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import { withKeyPaths } from "../../sandbox/boundary/key-paths.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { createCredentialRoutes } from "../../sandbox/egress/routes/route.js";
import { McpServers } from "../tools/mcp-servers.js";
import { deriveRecordId } from "./records.js";
import { type RunSpecRequest, resolveRunSpec } from "./run-spec.js";
import { type SandboxOptions, Session } from "./session.js";

export interface SessionRequest {
  /**
   * Where to find the agent and its policy. A check that runs on behalf of another session passes a finished
   * spec.
   */
  readonly spec: RunSpecRequest | RunSpec;
  /** The command line for the opening record. With `sandbox`, it is also the command to run. */
  readonly command: readonly string[];
  /**
   * Runs the agent in a sandbox. Without it, calls are still gated, and the records say that the agent was
   * unconfined.
   */
  readonly sandbox?: SandboxOptions;
  /** For an unconfined agent, the name of the program that reports its calls. */
  readonly host?: string;
  /**
   * For an unconfined agent, makes all sessions with the same value share one run. Each hook is a process of
   * its own.
   */
  readonly conversation?: string;
  readonly clock?: Clock;
  /**
   * Runs once the policy is final, before the session has stored anything. If it throws, no session starts.
   */
  onSettled?(spec: RunSpec): void | Promise<void>;
  /** Receives one-line messages for the user. */
  onNote(note: string): void;
}

/**
 * Opens a session. The caller must `close` it. Throws if the policy cannot be used, the sandbox cannot be
 * built, or the agent's containment level forbids a start.
 *
 * An unconfined run has its opening record when this resolves. A sandbox is built but not started: its `run`
 * seals the opening record and then starts the command.
 */
export async function openSession(request: SessionRequest): Promise<Session> {
  const { command, sandbox, host, conversation, clock = SYSTEM_CLOCK, onNote } = request;
  const settled = "constitution" in request.spec ? request.spec : await resolveRunSpec(request.spec, onNote);
  await request.onSettled?.(settled);
  const spec = await withKeyPaths({ ...settled, snapshot: sandbox?.snapshot });

  const newId = randomUUID();
  sandbox?.draft?.open(spec, newId);
  const writable = sandbox ? [spec.workspace, ...spec.constitution.files.write] : [];
  const servers = new McpServers(
    spec,
    writable.map((path) => tracePath(path).real),
    sandbox?.draft,
  );
  // A host starts an unconfined session, where nobody sees an error and every tool would be lost with it.
  if (sandbox) servers.requireAllUsable();
  const boundary = sandbox && (await buildAgentBoundary(spec, servers, sandbox));
  for (const note of boundary?.notes ?? []) onNote(note);
  const secrets = boundary?.secrets ?? [...secretValues(process.env), ...servers.secrets];

  const ledger = new AgentLedger({ home: spec.home, agent: spec.agent });
  let session: Session | undefined;
  try {
    const id = conversation === undefined ? newId : await findRunId(ledger, `${host} ${conversation}`);
    session = new Session({ id, spec, ledger, servers, boundary, secrets, clock, sandbox, onNote });
    if (boundary) await session.buildSandbox(command, boundary);
    else if (conversation === undefined) await session.startRun(command, host);
    else await session.joinRun(command, host);
    return session;
  } catch (error) {
    await (session ?? ledger).close();
    boundary?.release();
    throw error;
  }
}

async function buildAgentBoundary(
  spec: RunSpec,
  servers: McpServers,
  { draft }: SandboxOptions,
): Promise<Boundary> {
  const { buildBoundary } = await import("../../sandbox/boundary/boundary.js");
  const { credentials, environment } = spec.constitution;
  const routes = createCredentialRoutes(credentials, spec.profile?.logins);
  const inEnvironment = secretValues({ ...process.env, ...environment.set });
  const secrets = [...inEnvironment, ...servers.secrets, ...routes.flatMap((route) => route.secrets)];
  const carrier = spec.profile && (await import("../../sandbox/profile/setup/carrier.js"));
  return buildBoundary(spec, { routes, code: servers.code, secrets, draft, carrySetup: carrier?.carrySetup });
}

/**
 * Derives the id of a conversation's current run. A conversation that resumes after its run was closed gets a
 * new one.
 */
async function findRunId(ledger: AgentLedger, conversation: string): Promise<string> {
  for (let resumed = 0; ; resumed++) {
    const id = deriveRecordId(`${resumed} ${conversation}`);
    if (!(await isClosed(ledger, id))) return id;
  }
}

async function isClosed(ledger: AgentLedger, session: string): Promise<boolean> {
  for await (const { record } of ledger.read({ session, domain: RUN_DOMAIN, newestFirst: true }))
    if (decode(record).kind === "run/close") return true;
  return false;
}
