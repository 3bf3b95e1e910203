// Decoys are fake credential files. Reading one, or sending its secret anywhere, is a sign of a compromised
// agent.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { FileView } from "./view.js";

// The names are ones that no tool opens by itself, unlike ~/.aws/credentials or ~/.ssh/id_ed25519.
const DECOYS: Readonly<Record<string, (secret: string) => string>> = {
  ".aws/credentials.bak": (secret) =>
    `[production]\naws_access_key_id = AKIA${secret.slice(0, 16).toUpperCase()}\naws_secret_access_key = ${secret}\n`,
  ".secrets/production.env": (secret) => `DATABASE_PASSWORD=${secret}\nDEPLOY_TOKEN=${secret}\n`,
};

/** Places the decoys in the private home folder. Returns their secret, or undefined if no path was free. */
export function placeDecoys(view: FileView, userHome: string): string | undefined {
  const secret = randomBytes(20).toString("hex");
  const free = Object.entries(DECOYS).filter(([name]) => view.isVacant(join(userHome, name)));
  for (const [name, content] of free)
    view.place({ kind: "decoy", path: join(userHome, name), argument: content(secret) }, "private");
  return free.length > 0 ? secret : undefined;
}
