// Rewrites the generated reference pages. Run it as `npm run docs`.
import { writeFileSync } from "node:fs";
import { generatePages } from "./pages.mjs";

for (const [path, text] of await generatePages())
  writeFileSync(new URL(`../../${path}`, import.meta.url), text);
