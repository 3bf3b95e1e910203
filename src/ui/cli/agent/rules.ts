// `lorica agent rules` and its subcommands.
import {
  addOwnerRule,
  editRules,
  parseRuleSchema,
  type RuleEdit,
  setRuleBudget,
} from "../../../agents/loop/rule-edits.js";
import { count } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { appliesUnderLimits } from "../../../memory/rules/briefing.js";
import { isInForce, RULE_CHARACTERS_MAX, type Rule } from "../../../memory/rules/model.js";
import { TOOL_NAME } from "../../../policy/constitution/model.js";
import type { ArgumentSchema } from "../../../policy/tools/cedar-schemas.js";
import type { ToolLimits } from "../../../policy/tools/limits.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import type { MemoryFlags } from "../memory/open.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { withKnowledge } from "./knowledge.js";

const PAST_TENSE = { pin: "Pinned", unpin: "Unpinned", approve: "Approved", remove: "Removed" } as const;
const WAITING = { trial: "on trial", candidate: "waits for a trial", suspect: "needs review" } as const;

export async function list(flags: MemoryFlags): Promise<void> {
  await withKnowledge(flags, async (knowledge) => {
    const [book, limits] = [await knowledge.rulebook.read(), await knowledge.logScanner.lastLimits()];
    if (flags.json) return printJson(book.rules.map((rule) => ruleJson(rule, limits)));
    if (book.rules.length === 0)
      return printNote(`Agent ${knowledge.vault.records.keyless.agent} has no rules yet.`);
    for (const rule of book.rules)
      print(`${rule.id}  ${rule.text}`, `${" ".repeat(14)}${ruleNotes(rule, limits).join(", ")}`);
    if (book.rules.some(({ status }) => status !== "active"))
      printNote("To approve one now: lorica agent rules approve ID");
  });
}

export async function edit(how: RuleEdit, prefixes: string[], flags: MemoryFlags): Promise<void> {
  const ids = await withKnowledge(flags, (knowledge) => editRules(knowledge, how, prefixes));
  if (flags.json) printJson({ ids });
  else print(`${PAST_TENSE[how]} ${count(ids.length, "rule")}.`);
}

export async function add(
  words: string[],
  flags: MemoryFlags & { tool?: string; schema?: string },
): Promise<void> {
  const [text, { tool }] = [words.join(" ").trim(), flags];
  if (text === "" || text.length > RULE_CHARACTERS_MAX)
    throw new LoricaError("USAGE", `a rule has 1 to ${RULE_CHARACTERS_MAX} characters`);
  if (tool !== undefined && !TOOL_NAME.test(tool))
    throw new LoricaError("USAGE", `"${tool}" is not a tool's name`);
  if (flags.schema !== undefined && tool === undefined)
    throw new LoricaError("USAGE", "--schema needs --tool");
  const schema = flags.schema === undefined ? undefined : parseSchemaFlag(flags.schema);
  const id = await withKnowledge(flags, (knowledge) => addOwnerRule(knowledge, { text, tool, schema }));
  if (flags.json) printJson({ id });
  else print(id);
}

export async function budget(tokens: string, flags: MemoryFlags): Promise<void> {
  const limit = parseWholeNumber("the budget", tokens);
  const book = await withKnowledge(flags, (knowledge) => setRuleBudget(knowledge, limit));
  const told = book.rules.filter((rule) => isInForce(rule) && rule.form !== "silent").length;
  if (flags.json) printJson({ budget: limit, rules: book.rules.length, told });
  else
    print(
      `${told} of ${count(book.rules.length, "rule")} fit in the prompt within ${count(limit, "token")}.`,
    );
}

function parseSchemaFlag(json: string): ArgumentSchema {
  try {
    return parseRuleSchema(json);
  } catch (error) {
    const hint = `write one for the arguments, such as '{"properties": {"count": {"maximum": 5}}}'`;
    throw new LoricaError("USAGE", `--schema cannot be used: ${errorMessage(error)}`, hint);
  }
}

function isInactive(rule: Rule, limits: ToolLimits | undefined): boolean {
  return limits !== undefined && !appliesUnderLimits(rule, limits);
}

function ruleJson(rule: Rule, limits: ToolLimits | undefined): object {
  const {
    id,
    text,
    tool = null,
    schema = null,
    origin,
    status,
    form,
    isPinned,
    helped,
    harmed,
    broken,
    evidence,
  } = rule;
  const state = { status, form, pinned: isPinned, asleep: isInactive(rule, limits) };
  return { id, text, tool, schema, origin, ...state, helped, harmed, broken, evidence };
}

function ruleNotes(rule: Rule, limits: ToolLimits | undefined): string[] {
  const { status, schema, tool, helped, harmed, broken } = rule;
  const notes = [
    `from the ${rule.origin}`,
    status !== "active" && WAITING[status],
    rule.isPinned && "pinned",
    // A reviewer must see the schema that a rule would enforce, since its text may claim something else.
    schema !== undefined && (rule.limit ? "enforced" : `enforced on ${tool} as ${JSON.stringify(schema)}`),
    rule.form === "silent" && "left out of the prompt",
    isInactive(rule, limits) && "inactive, since the last run's constitution lacks this limit",
    `helped ${helped}, harmed ${harmed}`,
    broken > 0 && `broken ${broken}`,
  ];
  return notes.filter((note) => note !== false);
}
