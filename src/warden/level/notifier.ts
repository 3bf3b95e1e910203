import { spawn } from "node:child_process";
import { once } from "node:events";
import { errorCode, errorMessage } from "../../base/errors.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { parseUpstream } from "../../policy/constitution/values.js";
import { callName } from "../../record/calls.js";
import {
  type Exposure,
  requireTrustedCommand,
  trustedEnvironment,
} from "../../sandbox/boundary/trusted-programs.js";
import { readSecret } from "../../sandbox/egress/routes/route.js";
import type { HeldCall } from "../gate/approvals.js";

const TIMEOUT_MS = 5000;
const PENDING_MAX = 16;

interface Notice {
  readonly event: "approval" | "level" | "tool-changed";
  /** One line that contains no text from the agent, so it is safe to show in a chat that renders markup. */
  readonly text: string;
  readonly [detail: string]: unknown;
}

/**
 * Notifies the operator through the configured webhook and command. A failure here never affects a verdict or
 * the level.
 */
export class Notifier {
  readonly #webhook: string | undefined;
  readonly #command: readonly string[];
  readonly #pending = new Set<Promise<unknown>>();

  constructor(
    { webhook, command }: Constitution["approvals"],
    private readonly exposure: Exposure,
    /** Added to every notice. */
    private readonly subject: { readonly agent: string; readonly run: string },
    private readonly note: (text: string) => void,
  ) {
    this.#webhook =
      webhook && !webhook.includes(":") ? parseUpstream(readSecret(webhook, "approvals.webhook")) : webhook;
    this.#command = command.length > 0 ? requireTrustedCommand("approvals.command", command, exposure) : [];
  }

  send(notice: Notice): void {
    if (this.#pending.size >= PENDING_MAX && notice.event !== "level") return;
    const body = `${JSON.stringify({ version: 1, ...notice, ...this.subject })}\n`;
    if (this.#webhook) this.#track("webhook", this.#post(this.#webhook, body));
    if (this.#command.length > 0) this.#track("command", this.#run(body));
  }

  /**
   * Tells the user and the operator that a call is waiting for approval. `reason` is the one that the agent
   * stated.
   */
  announceHeldCall(held: HeldCall, reason: string): void {
    const { record, tool, target, source, rule } = held;
    const id = record.id.slice(0, 8);
    // The agent chooses the name, and a chat could render an unusual one as a link.
    const name = /^[\w-]+$/.test(callName(held)) ? tool : target ? "a connection" : "a call";
    const text = `${name} waits for approval: lorica approve ${id}, or lorica deny ${id}`;
    const expires = new Date(held.expiresMs).toISOString();
    this.note(text);
    this.send({ event: "approval", text, call: record.id, tool, target, source, rule, reason, expires });
  }

  /**
   * Tells the user and the operator that tools of one server are held until their new definitions are
   * accepted.
   */
  announceChangedTools(pins: readonly { readonly server: string; readonly tool: string }[]): void {
    const text = `server ${pins[0]?.server} has new or changed tools, which are held; review with: lorica mcp accept --agent ${this.subject.agent}`;
    this.note(text);
    this.send({ event: "tool-changed", text, tools: pins.map(({ tool }) => tool) });
  }

  /** Waits for the notices that are still being sent. */
  async close(): Promise<void> {
    await Promise.all(this.#pending);
  }

  async #post(url: string, body: string): Promise<void> {
    const headers = { "content-type": "application/json" };
    const answer = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await answer.body?.cancel();
    if (!answer.ok) throw new Error(`HTTP ${answer.status}`);
  }

  async #run(body: string): Promise<void> {
    const [program = "", ...args] = this.#command;
    const env = trustedEnvironment(this.exposure);
    const child = spawn(program, args, {
      cwd: "/",
      env,
      stdio: ["pipe", "ignore", "ignore"],
      timeout: TIMEOUT_MS,
      killSignal: "SIGKILL",
    });
    child.stdin.on("error", () => {}).end(body); // The command does not have to read its input.
    const [code, signal] = await once(child, "exit");
    if (code !== 0)
      throw new Error(signal ? `it took over ${TIMEOUT_MS / 1000} s` : `it exited with ${code}`);
  }

  #track(how: string, sending: Promise<void>): void {
    const settled: Promise<unknown> = sending
      .catch((error) =>
        this.note(`approvals.${how} failed: ${errorCode(error.cause) ?? errorMessage(error)}`),
      )
      .finally(() => this.#pending.delete(settled));
    this.#pending.add(settled);
  }
}
