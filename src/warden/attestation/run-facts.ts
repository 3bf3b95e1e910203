// Collects what an attestation says about a run. Only ids, hashes, numbers and fixed words are taken from the
// records, and names that look like a tool's, because the result is published.
import type { Decoded, DecodedAs } from "../../record/decode.js";
import type { AttestedRun } from "../../record/proof/attestation.js";

const ANSWERS_MAX = 100;
const PLAIN_NAME = /^[\w.:-]{1,128}$/;

type Answer = AttestedRun["approvals"]["answers"][number];

export class RunFacts {
  /** The operators' answers that have not decided a call yet, by their `capsule://` URI. */
  readonly #unused = new Map<string, Omit<Answer, "tool">>();
  readonly #approvals = { approved: 0, denied: 0, answers: [] as Answer[] };
  #ending: AttestedRun["ending"] = null;
  #highestLevel: number;
  #lastLevel: number;

  constructor(private readonly opening: DecodedAs<"run/open">) {
    this.#highestLevel = this.#lastLevel = opening.level;
  }

  /** Takes the run's next record. */
  add(event: Decoded): void {
    const { record, act } = event;
    const decision = act?.statement.act;
    if (act && (decision === "approve" || decision === "deny"))
      this.#unused.set(`capsule://${record.id}`, {
        decision,
        scope: act.statement.scope === "run" ? "run" : "call",
        operatorKey: act.statement.key,
        record: record.hash,
      });
    if (event.kind === "gate/intent" || event.kind === "gate/refusal")
      this.#noteDecision(String(record.authority.chain[0]?.grant), event.tool);
    if (event.kind === "run/level" || event.kind === "run/close") {
      this.#lastLevel = event.level;
      this.#highestLevel = Math.max(this.#highestLevel, event.level);
    }
    if (event.kind === "run/close") {
      const cause = event.terminated ? "terminated" : event.limit ? "limit" : event.error ? "error" : "exit";
      this.#ending = { at: new Date(event.timeMs).toISOString(), cause, exitCode: event.code };
    }
  }

  get attested(): AttestedRun {
    const { record, policy = null, confined, host, timeMs, mode } = this.opening;
    return {
      id: record.id,
      policy,
      confined,
      host: plainName(host),
      startedAt: new Date(timeMs).toISOString(),
      ending: this.#ending,
      containment: { mode, highestLevel: this.#highestLevel, lastLevel: this.#lastLevel },
      approvals: this.#approvals,
    };
  }

  #noteDecision(grant: string, tool: string): void {
    const answer = this.#unused.get(grant);
    if (!answer) return;
    this.#unused.delete(grant);
    this.#approvals[answer.decision === "approve" ? "approved" : "denied"]++;
    if (this.#approvals.answers.length < ANSWERS_MAX)
      this.#approvals.answers.push({ ...answer, tool: plainName(tool) });
  }
}

function plainName(name: string | undefined): string | null {
  return name !== undefined && PLAIN_NAME.test(name) ? name : null;
}
