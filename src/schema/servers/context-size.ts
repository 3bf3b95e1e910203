// Chooses the context size for a server that takes one with each request, as Ollama does. Its default is a few
// thousand tokens, whatever the model can hold.

const TOKENS_MIN = 8192;
const MODELS_REMEMBERED_MAX = 100;

/** The size that each model last needed. Ollama reloads a model whenever the size changes, which is slow. */
const lastSizes = new Map<string, number>();

export class ContextSize {
  /** `model` identifies a model on one server. */
  constructor(private readonly model: string) {}

  /** Undefined while the server's default has been enough. */
  get tokens(): number | undefined {
    return lastSizes.get(this.model);
  }

  /**
   * Picks a larger size, after a request did not fit in `tried`. Returns false if `tried` was already enough for
   * `mostTokens`, which means that the limit is the model's own.
   */
  grow(tried: number | undefined, likelyTokens: number, mostTokens: number): boolean {
    if (tried !== undefined && tried >= mostTokens) return false;
    const fitting = 2 ** Math.ceil(Math.log2(likelyTokens));
    if (lastSizes.size >= MODELS_REMEMBERED_MAX) lastSizes.clear();
    lastSizes.set(this.model, Math.max(TOKENS_MIN, fitting, 2 * (tried ?? 0)));
    return true;
  }

  /** Returns to the server's default, so that a size that did not help takes no memory in later calls. */
  reset(): void {
    lastSizes.delete(this.model);
  }
}
