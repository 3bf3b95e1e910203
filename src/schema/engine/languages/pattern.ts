// Converts a pattern's NFA into a DFA.
import type { WorkBudget } from "../limits.js";
import { Alphabet, WORD_CHARACTERS } from "./characters.js";
import { type LazyDfa, RegularLanguage } from "./language.js";
import { MATCHED, type NfaNode, PatternNfa } from "./pattern-nfa.js";

/**
 * What is on one side of a position, as far as `^`, `$` and `\b` are concerned. "edge" is the start or end of
 * the string.
 */
type Side = "edge" | "word" | "other";

/**
 * A lookahead that is still undecided: the rest of the string must take `language` from `state` to an
 * accepting state.
 */
interface Lookahead {
  readonly name: string;
  readonly language: RegularLanguage;
  readonly state: number;
}

/** An NFA node with its pending lookaheads. These are interned, so equal ones are the same object. */
interface NfaState {
  readonly id: number;
  readonly node: number;
  readonly lookaheads: readonly Lookahead[];
}

interface DfaState {
  readonly nfaStates: readonly NfaState[];
  readonly before: Side;
}

/**
 * Returns the language of the strings in which `source` finds a match. Errors are reported at
 * `work.location`.
 */
export function compilePatternLanguage(source: string, work: WorkBudget): RegularLanguage {
  const nfa = new PatternNfa(source, work);
  return new Determiniser(nfa, work).language(nfa.entry, "edge");
}

/** Runs the subset construction. */
class Determiniser {
  readonly #nodes: readonly NfaNode[];
  readonly #work: WorkBudget;
  readonly #alphabet: Alphabet;
  readonly #lettersOfSet: readonly number[][];
  readonly #sideOfLetter: readonly Side[];
  readonly #nfaStates = new Map<string | number, NfaState>();
  readonly #languages = new Map<string, RegularLanguage>();

  constructor({ nodes, sets }: PatternNfa, work: WorkBudget) {
    this.#nodes = nodes;
    this.#work = work;
    const seesWords = nodes.some(({ kind }) => kind === "boundary" || kind === "inside");
    this.#alphabet = Alphabet.separating(seesWords ? [...sets, WORD_CHARACTERS] : sets, (steps) =>
      work.spend(steps),
    );
    this.#lettersOfSet = sets.map((set) => this.#alphabet.lettersIn(set));
    const words = new Set(seesWords ? this.#alphabet.lettersIn(WORD_CHARACTERS) : []);
    this.#sideOfLetter = Array.from({ length: this.#alphabet.size }, (_, letter) =>
      words.has(letter) ? "word" : "other",
    );
  }

  language(entry: number, before: Side): RegularLanguage {
    const name = `${entry}${before}`;
    const dfa: LazyDfa<DfaState> = {
      start: { nfaStates: [this.#nfaState(entry, [])], before },
      key: ({ nfaStates, before }) => nfaStates.reduce((key, { id }) => `${key} ${id}`, before as string),
      accepts: (dfaState) =>
        this.#epsilonClosure(dfaState, "edge").some(
          ({ node, lookaheads }) =>
            node === MATCHED && lookaheads.every(({ language, state }) => language.accepts(state)),
        ),
      moves: (dfaState) => this.#moves(dfaState),
    };
    if (!this.#languages.has(name))
      this.#languages.set(name, RegularLanguage.of(this.#alphabet, dfa, this.#work));
    return this.#languages.get(name) as RegularLanguage;
  }

  #nfaState(node: number, lookaheads: readonly Lookahead[]): NfaState {
    let key: string | number = node;
    if (lookaheads.length > 0) {
      this.#work.spend(30 * lookaheads.length);
      const named = new Map(
        lookaheads.map((lookahead) => [`${lookahead.name}:${lookahead.state}`, lookahead]),
      );
      key = `${node} ${[...named.keys()].sort()}`;
      lookaheads = [...named.values()];
    }
    if (!this.#nfaStates.has(key)) this.#nfaStates.set(key, { id: this.#nfaStates.size, node, lookaheads });
    return this.#nfaStates.get(key) as NfaState;
  }

  #moves(dfaState: DfaState): (DfaState | undefined)[] {
    const matched = this.#nfaState(MATCHED, []);
    const targets = this.#sideOfLetter.map((): NfaState[] => []);
    for (const after of new Set(this.#sideOfLetter)) {
      for (const { node, lookaheads } of this.#epsilonClosure(dfaState, after)) {
        const { set, next } = this.#nodes[node] as NfaNode & { kind: "character" };
        const letters = this.#lettersOfSet[set] as number[];
        this.#work.spend(5 * letters.length);
        for (const letter of letters) {
          const kept = this.#sideOfLetter[letter] === after && advanceLookaheads(lookaheads, letter);
          if (kept) targets[letter]?.push(this.#nfaState(next, kept));
        }
      }
    }
    return targets.map((nfaStates, letter): DfaState | undefined => {
      if (nfaStates.includes(matched)) return { nfaStates: [matched], before: "other" };
      if (nfaStates.length === 0) return undefined;
      const distinct = nfaStates.sort((a, b) => a.id - b.id).filter((one, at) => one !== nfaStates[at - 1]);
      return { nfaStates: distinct, before: this.#sideOfLetter[letter] as Side };
    });
  }

  /**
   * Follows every transition that consumes no character, and returns the NFA states that then wait for one.
   */
  #epsilonClosure({ nfaStates, before }: DfaState, after: Side): NfaState[] {
    const isBoundary = (before === "word") !== (after === "word");
    const holds = {
      start: before === "edge",
      end: after === "edge",
      boundary: isBoundary,
      inside: !isBoundary,
    };
    const reached = new Set(nfaStates);
    const waiting: NfaState[] = [];
    for (const nfaState of reached) {
      this.#work.spend(5);
      const { lookaheads } = nfaState;
      const node = this.#nodes[nfaState.node] as NfaNode;
      if (node.kind === "character") waiting.push(nfaState);
      else if (node.kind === "fork")
        for (const target of node.targets) reached.add(this.#nfaState(target, lookaheads));
      else if (node.kind === "ahead") {
        const body = this.language(node.body, before);
        const language = node.negate ? body.complement(this.#work) : body;
        const lookahead = { name: `${node.body}${before}`, language, state: 0 };
        if (language.states > 0) reached.add(this.#nfaState(node.next, [...lookaheads, lookahead]));
      } else if (holds[node.kind]) reached.add(this.#nfaState(node.next, lookaheads));
    }
    return waiting;
  }
}

/**
 * Advances the lookaheads by one letter and returns those still undecided. Returns undefined if one of them
 * fails.
 */
function advanceLookaheads(
  lookaheads: readonly Lookahead[],
  letter: number,
): readonly Lookahead[] | undefined {
  if (lookaheads.length === 0) return lookaheads;
  const moved = lookaheads.map((lookahead) => ({
    ...lookahead,
    state: lookahead.language.move(lookahead.state, letter),
  }));
  if (moved.some(({ state }) => state < 0)) return undefined;
  return moved.filter(({ language, state }) => !language.acceptsEverything(state));
}
