// Converts a pattern's NFA into a DFA.
import type { Effort } from "../limits.js";
import { Alphabet, WORD } from "./characters.js";
import { Language, type Machine } from "./language.js";
import { MATCHED, type Node, PatternGraph } from "./pattern-graph.js";

/** What is on one side of a position, as far as `^`, `$` and `\b` are concerned. "edge" is the start or end of the string. */
type Side = "edge" | "word" | "other";

/** A lookahead that is still undecided: the rest of the string must take `language` from `state` to an accepting state. */
interface Pledge {
  readonly name: string;
  readonly language: Language;
  readonly state: number;
}

/** An NFA node with its pending lookaheads. These are interned, so equal ones are the same object. */
interface Attempt {
  readonly id: number;
  readonly node: number;
  readonly pledges: readonly Pledge[];
}

interface Position {
  readonly attempts: readonly Attempt[];
  readonly before: Side;
}

/** Returns the language of the strings in which `source` finds a match. Errors are reported at `work.location`. */
export function languageOfPattern(source: string, effort: Effort): Language {
  const graph = new PatternGraph(source, effort);
  return new Determiniser(graph, effort).language(graph.entry, "edge");
}

/** Runs the subset construction. */
class Determiniser {
  readonly #nodes: readonly Node[];
  readonly #effort: Effort;
  readonly #alphabet: Alphabet;
  readonly #lettersOfSet: readonly number[][];
  readonly #sideOfLetter: readonly Side[];
  readonly #attempts = new Map<string | number, Attempt>();
  readonly #languages = new Map<string, Language>();

  constructor({ nodes, sets }: PatternGraph, effort: Effort) {
    this.#nodes = nodes;
    this.#effort = effort;
    const seesWords = nodes.some(({ kind }) => kind === "boundary" || kind === "inside");
    this.#alphabet = Alphabet.separating(seesWords ? [...sets, WORD] : sets, (steps) => effort.spend(steps));
    this.#lettersOfSet = sets.map((set) => this.#alphabet.lettersIn(set));
    const words = new Set(seesWords ? this.#alphabet.lettersIn(WORD) : []);
    this.#sideOfLetter = Array.from({ length: this.#alphabet.size }, (_, letter) =>
      words.has(letter) ? "word" : "other",
    );
  }

  language(entry: number, before: Side): Language {
    const name = `${entry}${before}`;
    const machine: Machine<Position> = {
      start: { attempts: [this.#attempt(entry, [])], before },
      key: ({ attempts, before }) => attempts.reduce((key, { id }) => `${key} ${id}`, before as string),
      accepts: (position) =>
        this.#advance(position, "edge").some(
          ({ node, pledges }) =>
            node === MATCHED && pledges.every(({ language, state }) => language.accepts(state)),
        ),
      moves: (position) => this.#moves(position),
    };
    if (!this.#languages.has(name))
      this.#languages.set(name, Language.of(this.#alphabet, machine, this.#effort));
    return this.#languages.get(name) as Language;
  }

  #attempt(node: number, pledges: readonly Pledge[]): Attempt {
    let key: string | number = node;
    if (pledges.length > 0) {
      this.#effort.spend(30 * pledges.length);
      const named = new Map(pledges.map((pledge) => [`${pledge.name}:${pledge.state}`, pledge]));
      key = `${node} ${[...named.keys()].sort()}`;
      pledges = [...named.values()];
    }
    if (!this.#attempts.has(key)) this.#attempts.set(key, { id: this.#attempts.size, node, pledges });
    return this.#attempts.get(key) as Attempt;
  }

  #moves(position: Position): (Position | undefined)[] {
    const matched = this.#attempt(MATCHED, []);
    const targets = this.#sideOfLetter.map((): Attempt[] => []);
    for (const after of new Set(this.#sideOfLetter)) {
      for (const { node, pledges } of this.#advance(position, after)) {
        const { set, next } = this.#nodes[node] as Node & { kind: "character" };
        const letters = this.#lettersOfSet[set] as number[];
        this.#effort.spend(5 * letters.length);
        for (const letter of letters) {
          const kept = this.#sideOfLetter[letter] === after && afterLetter(pledges, letter);
          if (kept) targets[letter]?.push(this.#attempt(next, kept));
        }
      }
    }
    return targets.map((attempts, letter): Position | undefined => {
      if (attempts.includes(matched)) return { attempts: [matched], before: "other" };
      if (attempts.length === 0) return undefined;
      const distinct = attempts.sort((a, b) => a.id - b.id).filter((one, at) => one !== attempts[at - 1]);
      return { attempts: distinct, before: this.#sideOfLetter[letter] as Side };
    });
  }

  /** Follows every transition that consumes no character, and returns the NFA states that then wait for one. */
  #advance({ attempts, before }: Position, after: Side): Attempt[] {
    const isBoundary = (before === "word") !== (after === "word");
    const holds = {
      start: before === "edge",
      end: after === "edge",
      boundary: isBoundary,
      inside: !isBoundary,
    };
    const reached = new Set(attempts);
    const waiting: Attempt[] = [];
    for (const attempt of reached) {
      this.#effort.spend(5);
      const { pledges } = attempt;
      const node = this.#nodes[attempt.node] as Node;
      if (node.kind === "character") waiting.push(attempt);
      else if (node.kind === "fork")
        for (const target of node.targets) reached.add(this.#attempt(target, pledges));
      else if (node.kind === "ahead") {
        const body = this.language(node.body, before);
        const language = node.negate ? body.complement(this.#effort) : body;
        const pledge = { name: `${node.body}${before}`, language, state: 0 };
        if (language.states > 0) reached.add(this.#attempt(node.next, [...pledges, pledge]));
      } else if (holds[node.kind]) reached.add(this.#attempt(node.next, pledges));
    }
    return waiting;
  }
}

/** Advances the lookaheads by one letter and returns those still undecided. Returns undefined if one of them fails. */
function afterLetter(pledges: readonly Pledge[], letter: number): readonly Pledge[] | undefined {
  if (pledges.length === 0) return pledges;
  const moved = pledges.map((pledge) => ({ ...pledge, state: pledge.language.move(pledge.state, letter) }));
  if (moved.some(({ state }) => state < 0)) return undefined;
  return moved.filter(({ language, state }) => !language.isSettled(state));
}
