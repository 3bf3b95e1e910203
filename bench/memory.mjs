import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PEERS, PROJECT } from "./support.mjs";

const SUBJECT = join(PROJECT, "bench/memory-subject.mjs");

/** @param {import("./support.mjs").Bench} bench @param {string[]} args @returns {Record<string, number>} */
function measure(bench, ...args) {
  return JSON.parse(bench.run([process.execPath, SUBJECT, ...args]).stdout);
}

/** @param {import("./support.mjs").Bench} bench @returns {void} */
function turnOnEmbeddings(bench) {
  mkdirSync(bench.home, { recursive: true });
  symlinkSync(join(PEERS, "lorica/embeddings"), join(bench.home, "embeddings"));
}

/** @param {number | undefined} value @param {number} digits @returns {string} */
const fixed = (value, digits = 1) => Number(value).toFixed(digits);

/** @param {import("./support.mjs").Bench} bench @returns {import("./support.mjs").Result} */
export function recall(bench) {
  const { percent: lexical } = measure(bench, "recall", "lexical");
  turnOnEmbeddings(bench);
  const { percent, worst, questions } = measure(bench, "recall", "hybrid");
  return {
    name: `Evidence among the first ten hits, over ${questions} LoCoMo questions`,
    figure: `${fixed(percent)}% (worst conversation ${fixed(worst)}%); lexical alone ${fixed(lexical)}%`,
    target: "at least 82%",
    met: Number(percent) >= 82,
  };
}

/** @param {import("./support.mjs").Bench} bench @returns {import("./support.mjs").Result[]} */
export function memory(bench) {
  turnOnEmbeddings(bench);
  return ["10000", "100000"].flatMap((size) => {
    const { indexSeconds } = measure(bench, "fill", size);
    const { openMs, searchMs, searchP99, addMs, addP99, megabytes } = measure(bench, "use", size);
    /** @param {string} name @param {number | undefined} value @param {number} most @param {string} unit @param {string} more @returns {import("./support.mjs").Result} */
    const result = (name, value, most, unit, more = "") => ({
      name: `${name}, ${Number(size).toLocaleString("en")} messages`,
      figure: `${fixed(value)} ${unit}${more}`,
      target: `at most ${most} ${unit}`,
      met: Number(value) <= most,
    });
    return [
      result("Warm search, embedding the query included", searchMs, 25, "ms", ` (p99 ${fixed(searchP99)})`),
      result(
        "Opening, up to the first hit",
        openMs,
        2000,
        "ms",
        ` (the first indexing took ${fixed(indexSeconds, 0)} s)`,
      ),
      result("Peak memory", megabytes, 600, "MB"),
      result("A durable add", addMs, 10, "ms", ` (p99 ${fixed(addP99)})`),
    ];
  });
}
