import { join } from "node:path";
import { expect, test } from "vitest";
import * as entry from "../../src/schema/public.js";
import { createWorld, PROJECT } from "../support/world.js";

test("lorica/schema exports these, and no more", () => {
  expect(Object.keys(entry).sort()).toEqual([
    "GenerateError",
    "SchemaError",
    "actionSchema",
    "applyThreshold",
    "compileSchema",
    "createVocabulary",
    "generateJson",
    "loadScene",
    "schemaLogitsProcessor",
    "vocabularyFromTiktoken",
    "vocabularyFromTokenizer",
  ]);
});

test("importing it loads no validator, policy engine or simulator", async () => {
  // The debugger is notified of every script, whether it was imported or required.
  const script = String.raw`
    import { Session } from "node:inspector";
    const [session, packages] = [new Session(), new Set()];
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) =>
      packages.add(params.url.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1]));
    session.post("Debugger.enable");
    await import(${JSON.stringify(join(PROJECT, "dist/schema/public.js"))});
    console.log([...packages].filter(Boolean).sort().join(" "));`;
  const { stdout } = await createWorld().exec(process.execPath, ["--input-type=module", "-e", script]);
  expect(stdout).toBe("@eslint-community/regexpp zod\n");
});
