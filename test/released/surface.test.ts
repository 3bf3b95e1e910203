import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Argument, Option } from "commander";
import { API, ModuleKind, SymbolFlags } from "typescript/sync";
import { expect, test } from "vitest";
import { allRoutes } from "../../src/fleet/server/routes/all.js";
import { KEYS } from "../../src/policy/constitution/keys.js";
import { createProgram } from "../../src/ui/cli/program.js";
import { commandsUnder, pathOf } from "../../src/ui/cli/usage.js";
import { PROJECT } from "../support/world.js";

const read = (path: string) => readFileSync(join(PROJECT, path), "utf8");

/** Each export of each entry, and the members that Lorica itself declares for it. */
function exportsOfPackage() {
  const entries = Object.entries<Record<string, string>>(JSON.parse(read("package.json")).exports)
    .filter(([, { types }]) => types)
    .map(([subpath, { types }]) => [`lorica${subpath.slice(1)}`, join(PROJECT, types)]);
  const api = new API({ cwd: PROJECT });
  try {
    const program = api.createProgram(
      entries.map(([, file]) => file),
      { module: ModuleKind.NodeNext, types: ["node"] },
    );
    const { checker } = program.getProject();
    const isOwn = ({ declarations }) =>
      declarations.some(({ path }) => path.startsWith(join(PROJECT, "dist")));
    return entries.flatMap(([entry, file]) =>
      checker
        .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
        .flatMap((exported) => {
          const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
          const type = checker.getDeclaredTypeOfSymbol(symbol);
          const members = (type.isUnionType() ? type.getTypes() : [type]).flatMap((each) =>
            checker.getPropertiesOfType(each),
          );
          const names = new Set(
            members
              .filter(isOwn)
              .map(({ name }) => name)
              .filter((name) => /^[a-z]/i.test(name)),
          );
          return [
            `${symbol.flags & SymbolFlags.Value ? "export" : "type"} ${entry} ${exported.name}`,
            ...Array.from(names, (name) => `member ${entry} ${exported.name} ${name}`),
          ];
        }),
    );
  } finally {
    api.close();
  }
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
  ...exportsOfPackage(),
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
