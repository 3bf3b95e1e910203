// Rewrites a JSON text to have a new value. Every part whose value is unchanged keeps its spelling and
// layout.
import { isJsonMapping } from "../../../policy/constitution/document.js";
import type { JsonItem, JsonMember, JsonNode } from "../json-tree.js";

/** One member or item of the result: an existing one with the value that it should have, or a new one. */
interface Part {
  readonly old?: JsonItem | undefined;
  readonly key?: string;
  readonly value: unknown;
}

export function editJson(text: string, root: JsonNode, content: unknown): string {
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const newline = text.includes("\r\n") ? "\r\n" : "\n";

  /**
   * Formats a new value. `lead` is the whitespace before it or its key; if that has no line break, the value
   * takes one line.
   */
  function format(value: unknown, lead: string): string {
    if (!lead.includes("\n")) return JSON.stringify(value);
    const indent = lead.slice(lead.lastIndexOf("\n") + 1);
    return JSON.stringify(value, null, unit).replaceAll("\n", newline + indent);
  }

  function edit(node: JsonNode, value: unknown, lead: string): string {
    if (isSameJson(node.value, value)) return text.slice(node.start, node.end);
    const olds: readonly JsonItem[] = node.members ?? node.items ?? [];
    const [last, parts] = [olds.at(-1), partsOf(node, value)];
    if (!last || parts.length === 0) return format(value, lead);
    const leads = new Map(
      olds.map((old, index) => [old, text.slice(olds[index - 1]?.end ?? node.start + 1, old.start)]),
    );
    const written = parts.map(({ old, key, value: wanted }) => {
      const leadingText = leads.get(old ?? last) ?? "";
      if (!old)
        return (
          leadingText + (key === undefined ? "" : `${JSON.stringify(key)}: `) + format(wanted, leadingText)
        );
      const beforeComma = text.slice(old.node.end, old.end - 1);
      return (
        leadingText +
        text.slice(old.start, old.node.start) +
        edit(old.node, wanted, leadingText) +
        beforeComma
      );
    });
    return text.charAt(node.start) + written.join(",") + text.slice(last.end, node.end);
  }

  return text.slice(0, root.start) + edit(root, content, newline) + text.slice(root.end);
}

function partsOf({ members, items }: JsonNode, value: unknown): Part[] {
  if (items && Array.isArray(value)) return pairItems(items, value);
  return members && isJsonMapping(value) ? pairMembers(members, value) : [];
}

function pairMembers(members: readonly JsonMember[], value: Readonly<Record<string, unknown>>): Part[] {
  const wanted = new Map(Object.entries(value).filter(([, member]) => member !== undefined));
  // If a key appears twice, only the last one counts.
  const counting = new Map(members.map((member) => [member.key, member]));
  const kept = members
    .filter(({ key }) => wanted.has(key))
    .map((old) => ({ old, value: counting.get(old.key) === old ? wanted.get(old.key) : old.node.value }));
  const added = [...wanted].filter(([key]) => !counting.has(key));
  return [...kept, ...added.map(([key, member]) => ({ key, value: member }))];
}

/** Pairs each value with an equal existing item, or else with the first item that is left over. */
function pairItems(items: readonly JsonItem[], values: readonly unknown[]): Part[] {
  const free = [...items];
  const equals = values.map((value) => {
    const index = free.findIndex(({ node }) => isSameJson(node.value, value));
    return index < 0 ? undefined : free.splice(index, 1)[0];
  });
  return values.map((value, index) => ({ old: equals[index] ?? free.shift(), value }));
}

function isSameJson(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
