import { realpathSync } from "node:fs";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { isRedacted } from "../../base/secrets.js";
import { compileArgumentCheck } from "../../policy/constitution/argument-schemas.js";
import { isSection } from "../../policy/constitution/document.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { TOOL_NAME } from "../../policy/constitution/model.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { imposedConstitution } from "../../policy/orders/governing.js";
import { needsOf } from "../../sandbox/boundary/needs.js";
import { Pins } from "../../warden/gate/mcp/pins.js";
import type { Proposal } from "../../warden/gate/proposal.js";
import { compileRuler } from "../../warden/gate/rulings.js";
import { findRun, type OpenAgent, withAgent } from "../../warden/operator/open-agent.js";
import { proposalOf } from "../../warden/operator/waiting.js";
import { findCall } from "./calls.js";
import { parseLevel } from "./contain.js";
import { EXIT, print, printJson } from "./output.js";

interface CheckFlags {
  readonly agent?: string;
  readonly policy?: string;
  readonly call?: string;
  readonly level?: string;
  readonly calls?: string;
  readonly host?: string;
  readonly json?: boolean;
}

type Asked = Pick<Proposal, "tool" | "arguments" | "effects" | "host">;

/** Judges by the file as it is, trusted or not, since nothing runs. */
export async function check(
  tool: string | undefined,
  args: string | undefined,
  flags: CheckFlags,
): Promise<void> {
  if ((tool === undefined) === (flags.call === undefined))
    throw new LoricaError("USAGE", "give a tool and its arguments, or --call with a recorded call's id");
  if (!/^\d+$/.test(flags.calls ?? "0")) throw new LoricaError("USAGE", "--calls takes a whole number");
  await withAgent(flags.agent, async (agent) => {
    const constitution = await constitutionToCheck(agent, flags.policy);
    const asked =
      flags.call === undefined
        ? typed(tool ?? "", args ?? "{}")
        : await recorded(agent, flags.call, constitution);
    const pins = new Pins(agent.ledger);
    await pins.catchUp();
    const pin = pins.acceptedFor(asked.tool);
    const [server = ""] = asked.tool.split("__");
    const calls = Number(flags.calls ?? 0);
    const verdict = compileRuler(
      constitution,
      agent.name,
      realpathSync("."),
    )(
      {
        host: flags.host,
        ...asked,
        source: "claim",
        server: Object.hasOwn(constitution.servers, server) ? server : "",
        check: pin && compileArgumentCheck(parseExact(pin.definition).inputSchema),
      },
      { calls, toolCalls: calls, tokens: 0, cost: 0, seconds: 0, level: parseLevel(flags.level ?? "0") },
    );
    if (verdict.decision === "deny") process.exitCode = EXIT.checkFailed;
    if (flags.json) return printJson({ tool: asked.tool, ...verdict });
    print(
      `${verdict.decision}: ${verdict.reason}`,
      `  rule        ${verdict.rule}`,
      ...(verdict.advice ? [`  would pass  ${verdict.advice}`] : []),
      `  under       ${constitution.sources[0]?.path ?? "no file: the defaults"}`,
    );
  });
}

/** A file that is named, else what a run would get. */
async function constitutionToCheck(
  { home, name }: OpenAgent,
  file: string | undefined,
): Promise<Constitution> {
  const cwd = process.cwd();
  const imposed = file === undefined && (await imposedConstitution({ home, agent: name, cwd, flags: {} }));
  if (imposed) return imposed;
  return (await import("../../policy/constitution/trust.js")).reviewPolicy({ home, cwd, file }).then(
    ({ constitution }) => constitution,
    (error) => (errorCode(error) === "POLICY_UNKNOWN" ? defaultConstitution() : Promise.reject(error)),
  );
}

function typed(tool: string, args: string): Asked {
  if (!TOOL_NAME.test(tool)) throw new LoricaError("USAGE", `"${tool}" is not a tool's name`);
  try {
    const parsed = parseExact(args);
    if (!isSection(parsed)) throw new Error("it is another kind of value");
    return { tool, arguments: parsed };
  } catch (error) {
    throw new LoricaError(
      "USAGE",
      `the arguments are not a JSON object: ${errorMessage(error)}`,
      `quote them, as in '{"path": "notes.txt"}'`,
    );
  }
}

async function recorded(agent: OpenAgent, id: string, { tools }: Constitution): Promise<Asked> {
  const { tool, text, source, rule, host } = await findCall(agent, id);
  if (source === "proxy") throw new LoricaError("USAGE", `that is no tool call; it was decided by ${rule}`);
  const proposal = await proposalOf(agent, text);
  if (!proposal.arguments)
    throw new LoricaError(
      "CALL_UNKNOWN",
      "that call's arguments have been erased",
      "give the tool and its arguments instead of --call",
    );
  const { rules, schemas } = tools;
  if (rules.length + Object.keys(schemas).length > 0 && isRedacted(JSON.stringify(proposal)))
    throw new LoricaError(
      "CALL_UNKNOWN",
      "part of that call is redacted, so rules and schemas cannot judge it again",
      "give the tool and its arguments instead of --call",
    );
  return { tool, host, ...proposal } as Asked;
}

export async function suggest(flags: { agent?: string; run: string }): Promise<void> {
  await withAgent(flags.agent, async (agent) => {
    const opening = await findRun(agent, flags.run);
    const { policy } = readKeptPolicy(agent.home, opening.policy ?? "");
    const { narrowest } = await import("../../policy/constitution/narrow.js");
    print(
      ...narrowest(policy, await needsOf(agent.ledger, opening))
        .replaceAll("\t", " ")
        .trimEnd()
        .split("\n"),
    );
  });
}
