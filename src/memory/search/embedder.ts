import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { installRuntime, loadRuntime, runtimeFolder } from "./runtime.js";
import { quantise } from "./vectors.js";

export const DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2";
const SETUP: StoredFormat<{ model: string }> = {
  version: 1,
  code: "EMBEDDINGS_UNAVAILABLE",
  remedy: "run lorica memory setup",
  isValid: ({ model }) => typeof model === "string",
};
const BATCH_CHARACTERS = 2000;
const TEXT_CHARACTERS_MAX = 2000; // Roughly the input limit of a small embedding model.

type Extractor = ((texts: string[], options: object) => Promise<{ data: Float32Array }>) & {
  dispose(): Promise<void>;
};

export interface Embedder {
  readonly model: string;
  /** Resolves to a unit vector. */
  embedQuery(text: string): Promise<Float32Array>;
  embedPassages(texts: readonly string[]): Promise<Int8Array[]>;
  close(): Promise<void>;
}

/** Returns the model that `setUpEmbeddings` chose, or undefined if that has not run. */
export function readEmbeddingSetup(home: string): string | undefined {
  return readStored(join(runtimeFolder(home), "setup.json"), SETUP)?.model;
}

/** Installs the runtime if necessary, and downloads the model. No other part of search uses the network. */
export async function setUpEmbeddings(
  home: string,
  given: string,
  onStep: (step: string) => void,
): Promise<void> {
  const folder = runtimeFolder(home);
  const isFolder = statSync(given, { throwIfNoEntry: false })?.isDirectory();
  const model = isFolder ? resolve(given) : given;
  installRuntime(home, onStep);
  onStep(isFolder ? `loading ${model}` : `fetching ${model} from the Hugging Face Hub`);
  await (await loadExtractor(home, model, true)).dispose();
  writeDurably(join(folder, "setup.json"), `${JSON.stringify({ version: SETUP.version, model })}\n`);
}

/**
 * Returns undefined if no model is set up. The model loads at the first embedding, so an add never waits for
 * it.
 */
export function loadEmbedder(home: string): Embedder | undefined {
  const model = readEmbeddingSetup(home);
  if (!model) return undefined;
  let extractor: Promise<Extractor> | undefined;
  const embed = async (texts: string[]): Promise<Float32Array[]> => {
    extractor ??= loadExtractor(home, model, false);
    const { data } = await (await extractor)(
      texts.map((text) => text.slice(0, TEXT_CHARACTERS_MAX).toWellFormed()),
      { pooling: "mean", normalize: true },
    );
    const width = data.length / texts.length;
    return texts.map((_, index) => data.subarray(index * width, (index + 1) * width));
  };
  return {
    model,
    embedQuery: async (text) => (await embed([text]))[0] as Float32Array,
    async embedPassages(texts) {
      // A batch is padded to its longest text, so texts of similar length are batched together.
      const waiting = texts
        .map((text, index) => ({ text, index }))
        .sort((a, b) => b.text.length - a.text.length);
      const vectors: Int8Array[] = [];
      while (waiting.length > 0) {
        const batch = waiting.splice(
          0,
          Math.min(32, Math.ceil(BATCH_CHARACTERS / (waiting[0]?.text.length || 1))),
        );
        const embedded = await embed(batch.map(({ text }) => text));
        for (const [at, { index }] of batch.entries())
          vectors[index] = quantise(embedded[at] as Float32Array);
      }
      return vectors;
    },
    close: async () => (await extractor?.catch(() => undefined))?.dispose(),
  };
}

async function loadExtractor(home: string, model: string, mayFetch: boolean): Promise<Extractor> {
  try {
    const { pipeline } = loadRuntime<{ pipeline(...settings: unknown[]): Promise<Extractor> }>(
      home,
      mayFetch,
    );
    return await pipeline("feature-extraction", model, { dtype: "fp32" });
  } catch (error) {
    throw unavailable(`the model ${model} cannot be loaded`, error);
  }
}

function unavailable(what: string, cause: unknown): LoricaError {
  return new LoricaError(
    "EMBEDDINGS_UNAVAILABLE",
    `${what}: ${errorMessage(cause)}`,
    "run lorica memory setup; a model needs ONNX weights",
    { cause },
  );
}
