// The changes that an agent's owner makes to its rules. Each is sealed as an act of the operator.
import { randomUUID } from "node:crypto";
import type { AgentKnowledge } from "../../memory/rules/agent-knowledge.js";
import {
  addRule,
  approveRule,
  deriveRuleId,
  findRule,
  pinRule,
  removeRule,
  SCHEMA_CHARACTERS_MAX,
  unpinRule,
  withBudget,
} from "../../memory/rules/edits.js";
import type { NewRule, RulebookState } from "../../memory/rules/model.js";
import type { RevisionRecordBuilder } from "../../memory/rules/rulebook.js";
import { compileArgumentCheck, unknownKeywords } from "../../policy/tools/argument-schemas.js";
import type { ArgumentSchema } from "../../policy/tools/cedar-schemas.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import { checkEnforceable } from "../../schema/actions.js";
import { Operator } from "../../warden/gate/operator.js";

const EDITS = { pin: pinRule, unpin: unpinRule, approve: approveRule, remove: removeRule };

export type RuleEdit = keyof typeof EDITS;

/** Applies one edit to the rules whose ids start with `prefixes`. Resolves to their full ids. */
export async function editRules(
  knowledge: AgentKnowledge,
  edit: RuleEdit,
  prefixes: readonly string[],
): Promise<string[]> {
  const book = await knowledge.rulebook.read();
  const ids = [...new Set(prefixes.map((prefix) => findRule(book, prefix).id))];
  await knowledge.rulebook.update(
    (current) => ids.reduce(EDITS[edit], current),
    asOwner(knowledge, `rules ${edit}`, { ids }),
  );
  if (edit === "remove") await knowledge.rulebook.forgetEarlierVersions();
  return ids;
}

/** Adds a pinned rule. Resolves to its id. */
export async function addOwnerRule(
  knowledge: AgentKnowledge,
  rule: Pick<NewRule, "text" | "tool" | "schema">,
): Promise<string> {
  const id = deriveRuleId(randomUUID());
  await knowledge.rulebook.update(
    (book) => addRule(book, { id, ...rule, origin: "owner", isPinned: true, evidence: [] }),
    asOwner(knowledge, "rules add", { ids: [id] }),
  );
  return id;
}

/** Sets how many tokens of the prompt the rules may take. */
export function setRuleBudget(knowledge: AgentKnowledge, tokens: number): Promise<RulebookState> {
  return knowledge.rulebook.update(
    (book) => withBudget(book, tokens),
    asOwner(knowledge, "rules budget", { tokens }),
  );
}

/** Parses the JSON Schema that a rule imposes on a tool's arguments. Throws unless all of it can be enforced. */
export function parseRuleSchema(json: string): ArgumentSchema {
  const schema = JSON.parse(json);
  if (json.length > SCHEMA_CHARACTERS_MAX) throw new Error(`it has over ${SCHEMA_CHARACTERS_MAX} characters`);
  compileArgumentCheck(schema);
  const [unknown] = unknownKeywords(schema);
  if (unknown) throw new Error(`${unknown} is not a JSON Schema keyword`);
  if (schema !== false) checkEnforceable(schema);
  return schema;
}

function asOwner({ vault }: AgentKnowledge, act: string, details: JsonObject): RevisionRecordBuilder {
  const { home, agent } = vault.records.keyless;
  return (event, summary) =>
    new Operator(home, agent).record({ act, cid: event.cid, ...details }, summary, event);
}
