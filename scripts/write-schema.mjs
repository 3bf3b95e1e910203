// Rewrites lorica.schema.json and profile.schema.json from the built code. `npm run docs` runs it.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { profileJsonSchema } from "../dist/agents/hosts/profile/format.js";

const cli = fileURLToPath(new URL("../dist/ui/cli/main.js", import.meta.url));
writeFileSync(
  new URL("../lorica.schema.json", import.meta.url),
  execFileSync(process.execPath, [cli, "policy", "schema"]),
);
writeFileSync(
  new URL("../profile.schema.json", import.meta.url),
  `${JSON.stringify(profileJsonSchema(), null, 2)}\n`,
);
