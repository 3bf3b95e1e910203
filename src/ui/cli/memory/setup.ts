import { resolveHome } from "../../../base/home.js";
import { DEFAULT_MODEL, setUpEmbeddings } from "../../../memory/search/embedder.js";
import { print, printNote } from "../terminal/output.js";

export async function setup({ model = DEFAULT_MODEL }: { readonly model?: string }): Promise<void> {
  await setUpEmbeddings(resolveHome(), model, (step) => printNote(`lorica: ${step}`));
  print(`Semantic search is now on for every agent. It uses ${model}, which runs only on this machine.`);
}
