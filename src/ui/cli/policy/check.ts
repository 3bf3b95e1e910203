// `lorica policy check` and `lorica policy suggest`.
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { parseExact } from "../../../base/exact-json.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { TOOL_NAME } from "../../../policy/constitution/model.js";
import { readStoredPolicy } from "../../../policy/constitution/store.js";
import { readRunNeeds } from "../../../sandbox/boundary/needs.js";
import {
  type CallToCheck,
  checkCall,
  loadConstitutionToCheck,
  readRecordedCall,
} from "../../../warden/operator/check-call.js";
import { findRun, withAgent } from "../../../warden/operator/open-agent.js";
import { parseLevel } from "../arguments/numbers.js";
import { EXIT, print, printJson } from "../terminal/output.js";

interface CheckFlags {
  readonly agent?: string;
  readonly policy?: string;
  readonly call?: string;
  readonly level?: string;
  readonly calls?: string;
  readonly host?: string;
  readonly json?: boolean;
}

/** Uses the constitution as it is on disk, trusted or not, because nothing is run. */
export async function check(
  tool: string | undefined,
  args: string | undefined,
  flags: CheckFlags,
): Promise<void> {
  if ((tool === undefined) === (flags.call === undefined))
    throw new LoricaError("USAGE", "give a tool and its arguments, or --call with a recorded call's id");
  if (!/^\d+$/.test(flags.calls ?? "0")) throw new LoricaError("USAGE", "--calls takes a whole number");
  await withAgent(flags.agent, async (agent) => {
    const constitution = await loadConstitutionToCheck(agent, flags.policy);
    const call =
      flags.call === undefined
        ? parseCall(tool ?? "", args ?? "{}")
        : await readRecordedCall(agent, flags.call, constitution);
    const state = { level: parseLevel(flags.level ?? "0"), calls: Number(flags.calls ?? 0) };
    const verdict = await checkCall(agent, constitution, { host: flags.host, ...call }, state);
    if (verdict.decision === "deny") process.exitCode = EXIT.checkFailed;
    if (flags.json) return printJson({ tool: call.tool, ...verdict });
    print(
      `${verdict.decision}: ${verdict.reason}`,
      `  rule        ${verdict.rule}`,
      ...(verdict.advice ? [`  would pass  ${verdict.advice}`] : []),
      `  under       ${constitution.sources[0]?.path ?? "no file: the defaults"}`,
    );
  });
}

function parseCall(tool: string, args: string): CallToCheck {
  if (!TOOL_NAME.test(tool)) throw new LoricaError("USAGE", `"${tool}" is not a tool's name`);
  try {
    const parsed = parseExact(args);
    if (!isJsonMapping(parsed)) throw new Error("it is another kind of value");
    return { tool, arguments: parsed };
  } catch (error) {
    throw new LoricaError(
      "USAGE",
      `the arguments are not a JSON object: ${errorMessage(error)}`,
      `quote them, as in '{"path": "notes.txt"}'`,
    );
  }
}

export async function suggest(flags: { agent?: string; run: string }): Promise<void> {
  await withAgent(flags.agent, async (agent) => {
    const opening = await findRun(agent, flags.run);
    const { policy } = readStoredPolicy(agent.home, opening.policy ?? "");
    const { draftNarrowestPolicy } = await import("../../../policy/constitution/narrow.js");
    print(
      ...draftNarrowestPolicy(policy, await readRunNeeds(agent.ledger, opening))
        .replaceAll("\t", " ")
        .trimEnd()
        .split("\n"),
    );
  });
}
