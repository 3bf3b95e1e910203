import { type AST, RegExpParser } from "@eslint-community/regexpp";
import { errorMessage } from "../../../base/errors.js";
import { escapeForMessage, SchemaError } from "../errors.js";
import { NESTING_MAX, PATTERN_CHARACTERS_MAX, PATTERN_STATES_MAX, type WorkBudget } from "../limits.js";
import {
  type CharacterSet,
  type CodePointRange,
  EVERY_CHARACTER,
  invertCharacters,
  LAST_CODE_POINT,
  mergeRanges,
  rangesFromPairs,
  SPACE_CHARACTERS,
  WORD_CHARACTERS,
} from "./characters.js";

/**
 * `next`, `targets` and `body` are indexes into `nodes`, and `set` is an index into `sets`. "boundary" is
 * `\b`, "inside" is `\B`, and "ahead" is a lookahead.
 */
export type NfaNode =
  | { kind: "character"; set: number; next: number }
  | { kind: "fork"; targets: number[] }
  | { kind: "start" | "end" | "boundary" | "inside"; next: number }
  | { kind: "ahead"; body: number; negate: boolean; next: number };

/** The accepting node. It consumes any characters that follow the match. */
export const MATCHED = 0;

const ESCAPES = {
  digit: rangesFromPairs("09"),
  word: WORD_CHARACTERS,
  space: SPACE_CHARACTERS,
  any: invertCharacters(rangesFromPairs("\n\n\r\r\u2028\u2029")),
};
/**
 * Syntax from other regex dialects. It parses without the `u` flag, but does not mean what its author
 * intended.
 */
const OTHER_DIALECT_SYNTAX =
  /\\[^\W\dbBdDfnrsStuvwWx_]|\\[ux]\{|\[:\w+:\]|\{,\d|[\u{10000}-\u{10ffff}]|\\u[dD][89a-fA-F]/u;
const properties = new Map<string, CharacterSet>();

/**
 * An ECMAScript pattern as a nondeterministic automaton (NFA). It matches anywhere in a string, as `pattern`
 * does.
 */
export class PatternNfa {
  readonly sets: CharacterSet[] = [EVERY_CHARACTER];
  readonly nodes: NfaNode[] = [{ kind: "character", set: 0, next: MATCHED }];
  readonly entry: number;
  readonly #setNumbers = new Map<string, number>();
  readonly #work: WorkBudget;

  constructor(source: string, work: WorkBudget) {
    this.#work = work;
    if (source.length > PATTERN_CHARACTERS_MAX)
      throw work.exceeded(`is over ${PATTERN_CHARACTERS_MAX} characters`);
    work.spend(50 * source.length);
    const targets = [this.#alternatives(this.#parse(source).alternatives, MATCHED, 0)];
    this.entry = this.#add({ kind: "fork", targets });
    targets.push(this.#add({ kind: "character", set: 0, next: this.entry }));
  }

  #parse(source: string): AST.Pattern {
    const parse = (text: string, unicode: boolean): AST.Pattern =>
      new RegExpParser({ ecmaVersion: 2024 }).parsePattern(text, 0, text.length, { unicode });
    try {
      try {
        return parse(source, true);
      } catch {
        // Many schemas have needless escapes such as `\_`, which the `u` flag forbids.
        if (!OTHER_DIALECT_SYNTAX.test(source.replaceAll("\\\\", ""))) return parse(source, false);
        const inHex = (_: string, mark: string): string => `\\x${mark.charCodeAt(0).toString(16)}`;
        return parse(source.replace(/\\([ -/:-@[-`{-~])/g, inHex), true);
      }
    } catch (error) {
      if (error instanceof RangeError) throw this.#tooDeep();
      const fault = errorMessage(error).split(": ").at(-1);
      throw new SchemaError(
        "malformed",
        this.#work.location,
        `is not a valid regular expression (${fault}): ${escapeForMessage(source)}`,
      );
    }
  }

  #tooDeep(): SchemaError {
    return this.#work.exceeded(`nests over ${NESTING_MAX} groups`);
  }

  #add(node: NfaNode): number {
    this.#work.spend(10);
    if (this.nodes.length > 2 * PATTERN_STATES_MAX)
      throw this.#work.exceeded(`needs over ${PATTERN_STATES_MAX} states`);
    return this.nodes.push(node) - 1;
  }

  #alternatives(alternatives: readonly AST.Alternative[], next: number, depth: number): number {
    if (depth > NESTING_MAX) throw this.#tooDeep();
    const targets = alternatives.map(({ elements }) =>
      elements.reduceRight((after, element) => this.#element(element, after, depth), next),
    );
    return this.#add({ kind: "fork", targets });
  }

  #element(element: AST.Element, next: number, depth: number): number {
    switch (element.type) {
      case "Group":
      case "CapturingGroup":
        return this.#alternatives(element.alternatives, next, depth + 1);
      case "Quantifier":
        return this.#repetition(element, next, depth);
      case "Assertion":
        return this.#assertion(element, next, depth);
      case "Backreference":
        throw this.#unsupported("a backreference");
      default:
        if (!this.#setNumbers.has(element.raw))
          this.#setNumbers.set(element.raw, this.sets.push(this.#characters(element)) - 1);
        return this.#add({ kind: "character", set: this.#setNumbers.get(element.raw) as number, next });
    }
  }

  #repetition({ element, min, max }: AST.Quantifier, next: number, depth: number): number {
    let entry = next;
    if (max === Infinity) {
      const targets = [next];
      entry = this.#add({ kind: "fork", targets });
      targets.push(this.#element(element, entry, depth));
    } else {
      for (let count = min; count < max; count++)
        entry = this.#add({ kind: "fork", targets: [next, this.#element(element, entry, depth)] });
    }
    for (let count = 0; count < min; count++) entry = this.#element(element, entry, depth);
    return entry;
  }

  #assertion(assertion: AST.Assertion, next: number, depth: number): number {
    if (assertion.kind === "lookbehind") throw this.#unsupported("a lookbehind");
    if (assertion.kind === "word") return this.#add({ kind: assertion.negate ? "inside" : "boundary", next });
    if (assertion.kind !== "lookahead") return this.#add({ kind: assertion.kind, next });
    // Each lookahead becomes an automaton of its own, so it counts more towards the nesting limit.
    const body = this.#alternatives(assertion.alternatives, MATCHED, depth + 8);
    return this.#add({ kind: "ahead", body, negate: assertion.negate, next });
  }

  #characters(element: AST.Node): CharacterSet {
    if (element.type === "Character") return [[element.value, element.value]];
    if (element.type === "CharacterClassRange") return [[element.min.value, element.max.value]];
    let set: CharacterSet;
    if (element.type === "CharacterClass")
      set = mergeRanges(element.elements.flatMap((part) => this.#characters(part)));
    else if (element.type !== "CharacterSet") throw this.#unsupported(escapeForMessage(element.raw));
    else set = element.kind === "property" ? this.#property(element.raw.slice(2)) : ESCAPES[element.kind];
    this.#work.spend(10 * set.length);
    return "negate" in element && element.negate ? invertCharacters(set) : set;
  }

  /**
   * Returns the characters of a Unicode property, by testing each code point with the runtime's own tables.
   */
  #property(name: string): CharacterSet {
    const known = properties.get(name);
    if (known) return known;
    this.#work.spend(LAST_CODE_POINT);
    const expression = new RegExp(`\\p${name}`, "u");
    const ranges: CodePointRange[] = [];
    for (let codePoint = 0; codePoint <= LAST_CODE_POINT; codePoint++)
      if (expression.test(String.fromCodePoint(codePoint))) ranges.push([codePoint, codePoint]);
    return properties.set(name, mergeRanges(ranges)).get(name) as CharacterSet;
  }

  #unsupported(what: string): SchemaError {
    return new SchemaError("unsupported", this.#work.location, `has ${what}, which a mask cannot enforce`);
  }
}
