// Guards what the user docs show, and nothing else: everything outside surface.txt may change freely.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Argument, Option } from "commander";
import { expect, test } from "vitest";
import { ERROR_CODES } from "../../src/base/error-codes.js";
import { allRoutes } from "../../src/fleet/server/routes/all.js";
import { createProgram } from "../../src/ui/cli/program.js";
import { commandPath, commandsUnder } from "../../src/ui/cli/usage.js";
import { PROJECT } from "../support/world.js";
import { librarySurface } from "./library-surface.js";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");

const USER_PAGES = readdirSync(join(PROJECT, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => /\/.*\.md$/.test(name)) // The pages at the top are the index and those for contributors.
  .map((name) => read(`docs/${name}`));

/** The words in the code blocks and code spans of the pages that mention `topic`. */
function wordsShownAbout(topic: string) {
  const pages = USER_PAGES.filter((page) => page.includes(topic));
  const code = pages.flatMap((page) => page.match(/```.*?```|`[^`]+`/gs) ?? []);
  return new Set(code.join(" ").match(/\w+/g));
}

function libraries() {
  const entries = Object.entries<Record<string, string>>(JSON.parse(read("package.json")).exports)
    .filter(([subpath, { types }]) => types && subpath !== "./openclaw") // Only the installed plugin loads that.
    .map(([subpath, { types }]): [string, string] => [`lorica${subpath.slice(1)}`, types]);
  const shown = new Map(entries.map(([entry]) => [entry, wordsShownAbout(entry)]));
  return librarySurface(PROJECT, entries, (entry, name) => shown.get(entry).has(name));
}

function exportsOfPython() {
  return ["litellm", "transformers"].flatMap((module) =>
    JSON.parse(/^__all__ = (.*)/m.exec(read(`python/src/lorica/${module}.py`))[1]).map(
      (name) => `python lorica.${module} ${name}`,
    ),
  );
}

function commandLine() {
  const withChoices = (word: string, { argChoices = [] }: Argument | Option) => [
    word,
    ...argChoices.map((choice) => `${word} ${choice}`),
  ];
  const wordsOf = (option: Option) =>
    [option.long, option.short]
      .filter(Boolean)
      .flatMap((flag) => withChoices(option.required ? `${flag} VALUE` : flag, option));
  const root = createProgram();
  return [root, ...commandsUnder(root)].flatMap((command) =>
    [
      "",
      ...command.aliases().map((alias) => `as ${alias}`),
      ...command.registeredArguments.flatMap((argument, index) =>
        withChoices(`ARGUMENT${index + 1}${argument.variadic ? "..." : ""}`, argument),
      ),
      ...command.options.flatMap(wordsOf),
    ].map((words) => `${commandPath(command)} ${words}`.trim()),
  );
}

/** Each key of a constitution, with the JSON types and the choices that it takes. */
function policyKeys(schema, path = []): string[] {
  const forms = (node) => [node, ...(node.anyOf ?? []).flatMap(forms)];
  const typesOf = (node) =>
    forms(node).flatMap(({ type = [], items, enum: choices }) =>
      choices
        ? choices.map((choice) => JSON.stringify(choice))
        : [type].flat().map((name) => (name === "array" && items ? `(${typeOf(items)})[]` : name)),
    );
  const typeOf = (node) =>
    [...new Set(typesOf(node))]
      .filter((name) => name !== "null")
      .sort()
      .join(" | ");
  const children = forms(schema).flatMap(({ properties = {}, additionalProperties }) =>
    Object.entries(additionalProperties ? { ...properties, "*": additionalProperties } : properties),
  );
  return children.flatMap(([name, child]) => [
    `key ${[...path, name].join(".")}: ${typeOf(child) || "any"}`,
    ...policyKeys(child, [...path, name]),
  ]);
}

function routes() {
  return allRoutes(undefined).map(({ method, path }) => `route ${method} ${path}`);
}

const LISTED = read("test/released/surface.txt").trim().split("\n");
const PRESENT = [
  ...libraries(),
  ...exportsOfPython(),
  ...commandLine(),
  ...policyKeys(JSON.parse(read("lorica.schema.json"))),
  ...routes(),
  ...Object.keys(ERROR_CODES).map((code) => `error ${code}`),
];

test("nothing that the docs showed has gone, or changed its type", () => {
  expect(LISTED.filter((line) => !PRESENT.includes(line))).toEqual([]);
});

test("what the docs newly show is added to surface.txt", () => {
  expect(PRESENT.filter((line) => !LISTED.includes(line))).toEqual([]);
});
