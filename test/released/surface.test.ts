import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Argument, Option } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { commandsUnder, pathOf } from "../../src/cli/usage.js";
import { KEYS } from "../../src/constitution/keys.js";
import { allRoutes } from "../../src/server/routes/all.js";
import { PROJECT } from "../support/world.js";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");

async function exportsOfPackage() {
  const lines: string[] = [];
  for (const [subpath, files] of Object.entries<Record<string, string>>(
    JSON.parse(read("package.json")).exports,
  )) {
    if (!files.types) continue;
    const values = Object.keys(await import(join(PROJECT, files.default)));
    const declared = read(files.types).matchAll(
      /^export (?:(?:type )?\{([^}]*)\}|(?:interface|type) (\w+))/gm,
    );
    const names = Array.from(declared, ([, list, name]) => name ?? list.match(/\w+(?=\s*(,|$))/g)).flat();
    for (const name of new Set([...values, ...names]))
      lines.push(`${values.includes(name) ? "export" : "type"} lorica${subpath.slice(1)} ${name}`);
  }
  return lines;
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
    ].map((words) => `${pathOf(command)} ${words}`.trim()),
  );
}

const LISTED = read("test/released/surface.txt").trim().split("\n");
const PRESENT = [
  ...(await exportsOfPackage()),
  ...exportsOfPython(),
  ...commandLine(),
  ...Object.keys(KEYS).map((key) => `key ${key}`),
  ...allRoutes(undefined).map(({ method, path }) => `route ${method} ${path}`),
];

test("nothing that a program may rely on has gone", () => {
  expect(LISTED.filter((line) => !PRESENT.includes(line))).toEqual([]);
});

test("what is new is added to surface.txt", () => {
  expect(PRESENT.filter((line) => !LISTED.includes(line))).toEqual([]);
});
