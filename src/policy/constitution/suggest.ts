// Suggests what was meant by an unknown key in a policy file.
import { distance } from "fastest-levenshtein";
import { KEYS, keysIn } from "./keys.js";

/** Other tools' names for Lorica's keys. */
const SYNONYMS = new Map([
  ["env", "environment"],
  ["net", "network"],
  ["filesystem", "files"],
  ["paths", "files"],
  ["resources", "limits"],
  ["extends", "include"],
  ["hosts", "allow"],
  ["domains", "allow"],
  ["ports", "publish"],
  ["timeout", "time"],
  ["pids", "processes"],
]);

/**
 * Returns the likely fix for an unknown key. It never repeats the key, which may come from a file of secrets.
 */
export function suggestKey(section: string, unknown: string): string {
  const known = keysIn(section);
  const typed = unknown.toLowerCase().slice(0, 64);
  const sameName = Object.keys(KEYS).filter((key) => key === typed || key.endsWith(`.${typed}`));
  if (sameName.length > 0 && !known.includes(typed)) {
    const places = sameName.map((key) =>
      key.includes(".") ? `under ${key.replace(/\.[^.]*$/, ":").replace("*", "NAME")}` : "at the top",
    );
    return `it belongs on a line of its own ${places.join(" or ")} (check the indentation)`;
  }
  if (section && keysIn("").includes(typed)) return "it belongs at the top (check the indentation)";
  const nearest = known.toSorted((a, b) => distance(typed, a) - distance(typed, b))[0] ?? "";
  const meant = [
    distance(typed, nearest) <= 2 ? nearest : undefined,
    SYNONYMS.get(typed),
    known.find((key) => typed.includes(key) || (typed.length > 2 && key.startsWith(typed))),
  ].find((key) => key !== undefined && known.includes(key));
  return meant ? `did you mean "${meant}"?` : `the keys here are ${known.join(", ")}`;
}
