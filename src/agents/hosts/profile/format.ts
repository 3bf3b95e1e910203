// The format of a profile. The parser, the types and the JSON Schema all come from these definitions. Only
// `--profile FILE` and the build load this file, because built-in profiles are checked when Lorica is built.
import { z } from "zod";
import { SETUP_KEYS } from "../setup/format.js";

const NAME = /^[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*$/;
const VARIABLE = /^[A-Za-z_]\w*$/;

const name = z.string().max(32).regex(NAME, "use lower-case letters, digits and dashes");
const variableName = z.string().regex(VARIABLE, "this is not the name of a variable");
const text = z.string().min(1);
const texts = z.array(text);
const oneOrMore = z.union([text, texts.min(1)]);
const word = z.union([z.string(), z.number(), z.boolean()]);
const entries = z.array(
  text.regex(/^(?!\/|~)(?!(?:.*\/)?\.\.(?:\/|$))/, "give a path inside the folder, without .."),
);
const pattern = text.refine(isRegularExpression, "this is not a valid regular expression");
const fileFormat = z.enum(["json", "jsonc", "yaml", "toml", "dotenv"]);
const content = z.union([text, z.record(z.string(), z.unknown())]);

const folder = z.strictObject({
  path: oneOrMore.describe("Where the program keeps this folder. The first path that has a value is used."),
  shown: entries.optional().describe("The entries that show the user's own files, read-only."),
  kept: entries
    .optional()
    .describe("The subfolders that the agent keeps between runs. `.` keeps the whole folder."),
  hidden: entries.optional().describe("The entries that hold a login. They are hidden wherever they link."),
  guarded: entries
    .optional()
    .describe("Other entries that the program runs code from. No run can edit them."),
});

const userFile = z.strictObject({
  path: oneOrMore.describe(
    "The first path that has a value, or a later one in the same folder if it does not exist.",
  ),
  format: fileFormat.optional().describe("Default: from the file's name."),
});

const file = z.strictObject({
  format: fileFormat.optional().describe("Default: from the file's name."),
  text: z.string().optional().describe("The whole content, for a file of plain text."),
  defaults: content.optional().describe("Values that the user's own settings override."),
  from: name.optional().describe("The entry of `user` whose settings are copied, without secrets."),
  only: texts.optional().describe("Copy only these settings. Dots separate levels, and `*` is a wildcard."),
  drop: texts.optional().describe("The settings that are not copied."),
  keep: texts.optional().describe("The settings that are copied even if they look like secrets."),
  set: content.optional().describe("Values that override the user's. Lists are added to."),
});

const argumentGroup = z.strictObject({
  add: z.array(word).min(1).describe("The words to add."),
  unless: texts.optional().describe("Add nothing if the command already has one of these words."),
  at: z.enum(["start", "end"]).optional().describe("Before the command's own arguments, or after them."),
  after: text.optional().describe("Add the words after this subcommand, and only if the command has it."),
  nested: z.boolean().optional().describe("If false, add nothing when a script starts the program."),
});

/** What a profile, a model, `unattended` and each of `cases` can add to a run. */
const additions = {
  variables: z
    .record(variableName, word.nullable())
    .optional()
    .describe("Environment variables. `null` withholds the user's own value."),
  arguments: z
    .array(z.union([word, argumentGroup]))
    .optional()
    .describe("Arguments for the program. Prefer variables and files, which reach every start."),
  files: z.record(text, file).optional().describe("Files to generate, by their paths."),
};

const conditions = {
  when: oneOrMore.optional().describe("Conditions that must all hold: `NAME`, or `NAME=PATTERN`."),
  unless: oneOrMore.optional().describe("Conditions of which none may hold."),
};

const model = z.strictObject({
  name: name.optional().describe("Entries with one name are alternatives. Default: the kind."),
  kind: z.enum(["anthropic", "openai", "gemini"]).describe("The API that the provider speaks."),
  ...conditions,
  url: oneOrMore.optional().describe("The provider's base URL. Default: that of the API's vendor."),
  url_suffix: text
    .optional()
    .describe(
      "An ending to take off `url`, such as `/v1`, which the program expects but the API's SDK adds.",
    ),
  key: oneOrMore.optional().describe("Where the key is. The first one that has a value is used."),
  subscription: z.boolean().optional().describe("Use the login that the adapter renews, instead of a key."),
  keyless: z.boolean().optional().describe("The provider needs no key, as with a local model."),
  header: z
    .string()
    .regex(/^[\w-]+$/, "this is not the name of a header")
    .optional()
    .describe("The header that carries the key. Default: the usual one for the API."),
  variable: variableName.optional().describe("Gets the placeholder key. Default: the vendor's variable."),
  origin: text.optional().describe("How the run's first note names this login."),
  without_key: text.optional().describe("If there is no key, print this note and try no alternative."),
  ...additions,
});

const tool = z.strictObject({
  as: text.optional().describe("The tool's name in the constitution. Default: the model's name for it."),
  rename: z.record(text, text).optional().describe("New names for arguments, by the model's names."),
  only: texts.optional().describe("The arguments that the constitution sees, after renaming."),
  runs: oneOrMore.optional().describe("The arguments that hold a command."),
  writes: oneOrMore.optional().describe("The arguments that hold a path which the tool writes."),
  patches: oneOrMore.optional().describe("The arguments that hold a patch in the `apply_patch` format."),
  fetches: oneOrMore.optional().describe("The arguments that hold a URL."),
  read_only: z.boolean().optional().describe("It changes nothing, so it needs no approval at L2."),
  read_only_without: text.optional().describe("It is read-only if this argument is missing or empty."),
  allowed_by_default: z.boolean().optional().describe("It passes unless the constitution names it."),
});

const refusal = z.strictObject({
  flags: texts.optional().describe("Flags to refuse, with or without a value."),
  pattern: pattern.optional().describe("A regular expression for `FLAG` or `FLAG=VALUE`."),
  nested: z.boolean().optional().describe("If true, also refuse `flags` when a script starts the program."),
  because: text.describe("The rest of the error message, after the flag."),
});

export const PROFILE_FORMAT = z
  .strictObject({
    profile: name.describe("The profile's name, as it appears in records."),
    version: z.literal(1).optional().describe("The version of this format."),
    programs: z
      .array(text.regex(/^[\w][\w.+-]*$/, "give a program's name, without a folder or arguments"))
      .min(1)
      .describe("The names under which the agent is started, the usual one first."),
    adapter: z.enum(["claude-code", "codex"]).optional().describe("Built-in code for hooks and logins."),
    folders: z.record(name, folder).optional().describe("The folders that get a temporary replacement."),
    hidden: texts.optional().describe("Private files outside those folders."),
    readable: texts.optional().describe("Other paths that the agent may read."),
    user: z
      .record(name, userFile)
      .optional()
      .describe("The user's files, which are read outside the sandbox."),
    environment: texts
      .optional()
      .describe("Where `env.NAME` is looked up, in order: `env`, or a section such as `user.dotenv`."),
    models: z.array(model).optional().describe("The model providers. Each one with a key gets a route."),
    sign_in: text.optional().describe("The note to print if no provider has a key."),
    servers: texts.optional().describe("The sections of the user's files that list MCP servers."),
    ...SETUP_KEYS,
    ...additions,
    unattended: z.strictObject(additions).optional().describe("What `--unattended` adds."),
    cases: z
      .array(
        z.strictObject({ ...conditions, note: text.optional().describe("A note to print."), ...additions }),
      )
      .optional()
      .describe("Additions that apply under a condition."),
    refuse: z.array(refusal).optional().describe("Flags that would undo the profile."),
    tools: z.record(text, tool).optional().describe("The agent's tools, by the names that the model uses."),
  })
  .meta({ title: "Lorica profile" });

export type ProfileDefinition = z.infer<typeof PROFILE_FORMAT>;
export type Additions = NonNullable<ProfileDefinition["unattended"]>;
export type ModelEntry = z.infer<typeof model>;
export type Conditions = Pick<ModelEntry, "when" | "unless">;
export type FileEntry = z.infer<typeof file>;
export type FileFormat = z.infer<typeof fileFormat>;

export function profileJsonSchema(): object {
  return z.toJSONSchema(PROFILE_FORMAT, { target: "draft-7" });
}

function isRegularExpression(source: string): boolean {
  try {
    return new RegExp(source) instanceof RegExp;
  } catch {
    return false;
  }
}
