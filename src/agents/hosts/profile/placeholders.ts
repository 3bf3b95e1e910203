// Fills in the placeholders of a profile, and decides its conditions. A placeholder is `${` and a dotted name
// and `}`. It may have others in place of its parts. `$${` stands for the two characters themselves.
import { LoricaError } from "../../../base/errors.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import type { Conditions } from "./format.js";

/** Returns the value that a name stands for, or undefined if it has none. */
export type Scope = (name: readonly string[]) => unknown;

/** The parts of a dotted name. A nested name supplies one part. */
export type PlaceholderName = readonly (string | PlaceholderName)[];

const OPENING = "${";
const DEPTH_MAX = 8;

export function invalidProfile(message: string, hint?: string): LoricaError {
  return new LoricaError("HOST_PROFILE_INVALID", message, hint);
}

/** Splits a text into its plain parts and its placeholders. Throws if a placeholder is malformed. */
export function parseTemplate(text: string): (string | PlaceholderName)[] {
  let position = 0;

  function readName(depth: number): PlaceholderName {
    const parts: (string | PlaceholderName)[] = [];
    position += OPENING.length;
    while (depth < DEPTH_MAX) {
      const plain = /^[\w-]+/.exec(text.slice(position))?.[0];
      if (plain) position += plain.length;
      else if (!text.startsWith(OPENING, position)) break;
      parts.push(plain ?? readName(depth + 1));
      const next = text[position++];
      if (next === "}") return parts;
      if (next !== ".") break;
    }
    throw invalidProfile(
      "a placeholder is malformed",
      `write one as ${OPENING}model.url}, or write $${OPENING} for those characters themselves`,
    );
  }

  const parts: (string | PlaceholderName)[] = [];
  for (let next = text.indexOf(OPENING); next >= 0; next = text.indexOf(OPENING, position)) {
    const isEscaped = next > position && text[next - 1] === "$";
    parts.push(text.slice(position, isEscaped ? next - 1 : next));
    position = isEscaped ? next + OPENING.length : next;
    parts.push(isEscaped ? OPENING : readName(0));
  }
  return [...parts, text.slice(position)].filter((part) => part !== "");
}

/** Parses a name that is written without the braces around it, as in a condition. */
export function parseName(text: string): PlaceholderName {
  const [name, ...rest] = parseTemplate(`${OPENING}${text.trim()}}`);
  if (typeof name === "object" && rest.length === 0) return name;
  throw invalidProfile("this is not a name", "write one such as env.MODEL or user.settings.model");
}

/** Replaces the nested names in a name with their values. Returns undefined if one has none. */
export function resolveName(name: PlaceholderName, scope: Scope): string[] | undefined {
  const parts = name.map((part) => (typeof part === "string" ? part : lookUp(part, scope)));
  return parts.every((part) => typeof part === "string") ? parts : undefined;
}

export function lookUp(name: PlaceholderName, scope: Scope): unknown {
  const parts = resolveName(name, scope);
  const value = parts && scope(parts);
  return value === null || (typeof value === "string" && value.trim() === "") ? undefined : value;
}

/** Follows a path of keys into a value. */
export function valueAt(value: unknown, path: readonly string[]): unknown {
  return path.reduce((at, key) => (isJsonMapping(at) && Object.hasOwn(at, key) ? at[key] : undefined), value);
}

/**
 * Fills in every placeholder in a value. A text that is one placeholder takes that value's type, and in a
 * list it may stand for several items. A member or item is left out if one of its placeholders has no value.
 */
export function fill(template: unknown, scope: Scope): unknown {
  if (Array.isArray(template))
    return template.flatMap((item) => {
      const value = fill(item, scope);
      return value === undefined ? [] : typeof item === "string" ? value : [value];
    });
  if (isJsonMapping(template)) {
    const members = Object.entries(template).map(([key, value]) => [
      fillText(key, scope),
      fill(value, scope),
    ]);
    return Object.fromEntries(members.filter((member) => !member.includes(undefined)));
  }
  if (typeof template !== "string") return template;
  const [first, ...rest] = parseTemplate(template);
  return typeof first === "object" && rest.length === 0 ? lookUp(first, scope) : fillText(template, scope);
}

/** Fills in a text. Returns undefined if one of its placeholders has no value. */
export function fillText(template: string, scope: Scope): string | undefined {
  const values = parseTemplate(template).map((part) =>
    typeof part === "string" ? part : lookUp(part, scope),
  );
  return values.includes(undefined) ? undefined : values.map(asText).join("");
}

/** Writes a value as text. A list or a section becomes JSON. */
export function asText(value: unknown): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Returns the value of a key that takes one item or a list of them, as a list. */
export function listOf(value: string | readonly string[] | undefined): readonly string[] {
  return typeof value === "string" ? [value] : (value ?? []);
}

/** Splits a condition into its alternatives. */
export function parseCondition(text: string): { name: PlaceholderName; pattern: string | undefined }[] {
  return text.split(" or ").map((alternative) => {
    const [name = "", pattern] = alternative.split(/=(.*)/s);
    return { name: parseName(name), pattern: pattern?.trim() };
  });
}

export function conditionsHold({ when, unless }: Conditions, scope: Scope): boolean {
  const holds = (condition: string): boolean =>
    parseCondition(condition).some(({ name, pattern }) => {
      const value = lookUp(name, scope);
      if (value === undefined) return false;
      if (pattern !== undefined) return matchesAny([pattern], asText(value));
      return typeof value === "object" || !/^(?:0|false|no|off)$/i.test(String(value));
    });
  return listOf(when).every(holds) && !listOf(unless).some(holds);
}
