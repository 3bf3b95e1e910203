// The keys of the profile format that describe the user's own set-up.
import { z } from "zod";

const text = z.string().min(1);
const texts = z.array(text);
const relativePath = text.regex(/^(?!\/|~)(?!(?:.*\/)?\.\.(?:\/|$))/, "give a relative path, without ..");
const setting = text.regex(/^user\.[\w-]+(?:\.[^.]+)+$/, "give a setting, such as user.settings.read");

const instructions = z.strictObject({
  user: texts.optional().describe("The user's own instruction files, or folders of them."),
  project: z.array(relativePath).optional().describe("The names of a project's instruction files."),
  parents: z.boolean().optional().describe("The agent also reads those in every folder above the project."),
  imports: z.boolean().optional().describe("An instruction file can import another with `@PATH`."),
  named: z.array(setting).optional().describe("The settings that list further instruction files."),
});

const plugin = z.strictObject({
  path: text.optional().describe("A folder of plugins or skills that the agent always looks in."),
  named: setting.optional().describe("The setting that lists paths of plugins. `*` stands for every key."),
  links: text
    .regex(/\/\*\/[^/*]+$/, "end this path with /*/ and a file's name")
    .optional()
    .describe('Files that each hold `{ "type": "link", "source": PATH }`.'),
  catalogue: relativePath.optional().describe("For a marketplace, the file in it that lists its plugins."),
});

export const SETUP_KEYS = {
  instructions: instructions.optional().describe("Where the agent finds its instruction files."),
  plugins: z.array(plugin).optional().describe("Plugins that the agent loads from outside its folders."),
  memory: text
    .optional()
    .describe("A folder of the agent's own notes, inside a kept one. `PROJECT` stands for the project."),
  upkeep: z
    .strictObject({ changes: texts.optional(), removals: texts.optional() })
    .optional()
    .describe("Read-only paths that the agent routinely tries to change, or only to remove."),
  server_rules: z
    .strictObject({ ask: text.optional(), deny: text.optional() })
    .optional()
    .describe("The settings that list the user's own rules, as `mcp__SERVER__TOOL`."),
};
