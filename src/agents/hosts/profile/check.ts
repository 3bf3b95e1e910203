// Checks what the schema of a profile cannot: that each placeholder, condition and path means something where
// it stands. A mistake there would otherwise leave out a setting in silence.
import { isJsonMapping } from "../../../policy/constitution/document.js";
import type { ProfileDefinition } from "./format.js";
import { MODEL_VALUES, nameOf } from "./models.js";
import { XDG_NAMES } from "./paths.js";
import {
  invalidProfile,
  type PlaceholderName,
  parseCondition,
  parseName,
  parseTemplate,
} from "./placeholders.js";

export type KeyPath = readonly PropertyKey[];

/** Runs `check`, and reports its error at the line of `path`. */
type Locate = (path: KeyPath, check: () => void) => void;

/** The names that may follow a name: these, any at all, or none. */
type Names = { readonly [name: string]: Names } | "any" | "none";

const MCP_VALUES = ["command", "args", "argv", "line", "timeout_ms", "timeout_seconds"];
const STARTS_AT_ROOT = /^(?:\/|~(?:\/|$)|\$\{)/;

export function checkReferences(definition: ProfileDefinition, locate: Locate): void {
  const { inPaths, inModels, everywhere } = knownNames(definition);

  /** Calls `check` for each text in `value`, including the keys of its sections. */
  function eachText(value: unknown, path: KeyPath, check: (text: string) => void): void {
    if (typeof value === "string") locate(path, () => check(value));
    else if (Array.isArray(value))
      for (const [index, item] of value.entries()) eachText(item, [...path, index], check);
    else if (isJsonMapping(value))
      for (const [key, member] of Object.entries(value))
        for (const each of [key, member]) eachText(each, [...path, key], check);
  }
  const template = (known: Names) => (text: string) => {
    for (const part of parseTemplate(text)) if (typeof part !== "string") checkName(part, known);
  };
  const absolutePath = (known: Names) => (text: string) => {
    template(known)(text);
    if (!STARTS_AT_ROOT.test(text))
      throw invalidProfile("this path is relative", "start it with ~/ or a placeholder");
  };
  const condition = (known: Names) => (text: string) => {
    for (const { name } of parseCondition(text)) checkName(name, known);
  };

  for (const section of ["folders", "user"] as const)
    for (const [name, { path }] of Object.entries(definition[section] ?? {}))
      eachText(path, [section, name, "path"], absolutePath(inPaths));
  for (const key of ["hidden", "readable"] as const) eachText(definition[key], [key], absolutePath(inPaths));
  for (const key of ["environment", "servers"] as const)
    eachText(definition[key], [key], (text) => checkName(parseName(text), inModels));
  const { instructions = {}, plugins = [], server_rules: rules = {} } = definition;
  eachText(definition.memory, ["memory"], absolutePath(inPaths));
  for (const [key, paths] of Object.entries(definition.upkeep ?? {}))
    eachText(paths, ["upkeep", key], absolutePath(inPaths));
  eachText(instructions.user, ["instructions", "user"], absolutePath(inPaths));
  const setting = (text: string): void => checkName(text.split("."), inModels);
  eachText(instructions.named, ["instructions", "named"], setting);
  for (const key of ["ask", "deny"] as const) eachText(rules[key], ["server_rules", key], setting);
  for (const [index, { path, named, links }] of plugins.entries()) {
    eachText(path, ["plugins", index, "path"], absolutePath(inPaths));
    eachText(named, ["plugins", index, "named"], setting);
    eachText(links, ["plugins", index, "links"], absolutePath(inPaths));
  }
  eachText(definition.sign_in, ["sign_in"], template(inModels));

  for (const [index, model] of (definition.models ?? []).entries()) {
    const path = ["models", index];
    for (const key of ["url", "key", "without_key"] as const)
      eachText(model[key], [...path, key], template(inModels));
    for (const key of ["when", "unless"] as const) eachText(model[key], [...path, key], condition(inModels));
    eachText(model.key, [...path, "key"], (text) => {
      if (parseTemplate(text).every((part) => typeof part === "string"))
        throw invalidProfile(
          "`key` says where the key is, and is not the key",
          `write a placeholder, as in \${env.MY_KEY}`,
        );
    });
    locate(path, () => {
      if (model.subscription && !definition.adapter) throw invalidProfile("a subscription needs an adapter");
      if (!model.key && !model.subscription && !model.keyless && !model.without_key)
        throw invalidProfile("this model has no `key`", "say where its key is, or add `keyless: true`");
    });
  }
  for (const [index, each] of (definition.cases ?? []).entries())
    for (const key of ["when", "unless"] as const)
      eachText(each[key], ["cases", index, key], condition(everywhere));
  for (const [index, { note }] of (definition.cases ?? []).entries())
    eachText(note, ["cases", index, "note"], template(everywhere));
  for (const [index, { flags, pattern }] of (definition.refuse ?? []).entries())
    locate(["refuse", index], () => {
      if (!flags && !pattern) throw invalidProfile("this refuses nothing", "give `flags` or `pattern`");
    });

  const layers = [
    { path: [], additions: definition },
    { path: ["unattended"], additions: definition.unattended ?? {} },
    ...(["models", "cases"] as const).flatMap((key) =>
      (definition[key] ?? []).map((additions, index) => ({ path: [key, index], additions })),
    ),
  ];
  for (const { path, additions } of layers) {
    for (const key of ["variables", "arguments", "files"] as const)
      eachText(additions[key], [...path, key], template(everywhere));
    for (const [file, { from, text, set, defaults }] of Object.entries(additions.files ?? {}))
      locate([...path, "files", file], () => {
        absolutePath(everywhere)(file);
        if (from) checkName(["user", from], everywhere);
        if (text !== undefined && (from || set || defaults))
          throw invalidProfile("a file with `text` cannot also have `from`, `set` or `defaults`");
      });
  }
}

function knownNames({
  folders = {},
  user = {},
  models = [],
  adapter,
}: ProfileDefinition): Record<"inPaths" | "inModels" | "everywhere", Names> {
  const each = (names: readonly string[], below: Names = "none"): Exclude<Names, string> =>
    Object.fromEntries(names.map((name) => [name, below]));
  const inPaths = {
    home: "none",
    env: "any",
    xdg: each(XDG_NAMES),
    folders: each(Object.keys(folders)),
  } as const;
  const inModels = {
    ...inPaths,
    ...each(["workspace", "repository", "fixed", "placeholder", "unattended"]),
    mcp: each(MCP_VALUES),
    user: each(Object.keys(user), "any"),
  };
  const model = each(MODEL_VALUES);
  const everywhere = {
    ...inModels,
    model,
    models: each(models.map(nameOf), model),
    ...each(adapter ? ["adapter"] : [], "any"),
  };
  return { inPaths, inModels, everywhere };
}

function checkName(name: PlaceholderName, known: Names): void {
  let allowed = known;
  for (const [index, part] of name.entries()) {
    if (typeof part !== "string") checkName(part, known);
    if (allowed === "any") continue;
    const choices = allowed === "none" ? {} : allowed;
    const next = typeof part !== "string" ? "any" : Object.hasOwn(choices, part) ? choices[part] : undefined;
    if (!next) {
      const [above, names] = [name.slice(0, index).join("."), Object.keys(choices).join(", ")];
      const hint = `${above ? `under ${above} there is` : "here there is"} ${names || "nothing"}`;
      throw invalidProfile(`${name.slice(0, index + 1).join(".")} is not a name that can be used here`, hint);
    }
    allowed = next;
  }
}
