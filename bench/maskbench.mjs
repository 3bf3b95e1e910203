// MaskBench's schemas and cl100k's tokens, for the benchmark and the tests.
import { readFileSync } from "node:fs";
import { get_encoding } from "tiktoken";
import cl100k from "tiktoken/encoders/cl100k_base.json" with { type: "json" };

export const END_OF_TEXT = 100257;
const SAMPLE = new URL("../../shared/data/maskbench/maskbench-sample.jsonl", import.meta.url);
const PIECES = /"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s{}[\],:"]+/g;

/** @typedef {{ valid: boolean, text: string, tokens: number[] }} Instance */
/** @typedef {{ name: string, schema: string, instances: Instance[] }} Case */

/** @returns {Uint8Array[]} */
export function cl100kTokens() {
  const ranked = cl100k.bpe_ranks.split(" ").slice(2);
  return Array.from({ length: 100277 }, (_, id) => Buffer.from(ranked[id] ?? "", "base64"));
}

/** Parsing would respell numbers and move keys that look like integers, so the text is only cut. @returns {Case[]} */
export function readMaskbench() {
  const tokenizer = get_encoding("cl100k_base");
  const lines = readFileSync(SAMPLE, "utf8").trim().split("\n");
  return lines.map((line) => {
    const pieces = line.match(PIECES) ?? [];
    const instances = entriesOf(member(pieces, "tests")).map((test) => {
      const spaced = member(test, "data").map((piece) =>
        piece === "," || piece === ":" ? `${piece} ` : piece,
      );
      return {
        valid: member(test, "valid")[0] === "true",
        text: spaced.join(""),
        tokens: [...tokenizer.encode_ordinary(spaced.join(""))],
      };
    });
    return { name: JSON.parse(line).name, schema: member(pieces, "schema").join(""), instances };
  });
}

/** @param {string[]} container @returns {string[][]} */
function entriesOf(container) {
  /** @type {string[][]} */
  const entries = [[]];
  let depth = 0;
  for (const piece of container.slice(1, -1)) {
    depth += Number(piece === "{" || piece === "[") - Number(piece === "}" || piece === "]");
    if (piece === "," && depth === 0) entries.push([]);
    else entries.at(-1)?.push(piece);
  }
  return entries.filter((entry) => entry.length > 0);
}

/** @param {string[]} object @param {string} name @returns {string[]} */
function member(object, name) {
  return (
    entriesOf(object)
      .find(([key]) => key === `"${name}"`)
      ?.slice(2) ?? []
  );
}
