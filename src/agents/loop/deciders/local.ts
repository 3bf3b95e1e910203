// Runs a model in this process with transformers.js. That library is installed separately and loaded at run
// time, so the types that are used of it are declared here.
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { loadRuntime } from "../../../memory/search/runtime.js";
import { schemaLogitsProcessor } from "../../../schema/processor/transformers.js";
import type { LocalModel } from "../model.js";
import type { Decider, Decision, DecisionRequest, PromptMessage } from "./decider.js";

interface Tensor {
  readonly data: BigInt64Array;
  readonly dims: number[];
  readonly type: string;
  tolist(): bigint[][];
}

type Cache = Record<string, Tensor>;

type Tokenizer = Parameters<typeof schemaLogitsProcessor>[1]["tokenizer"] & {
  apply_chat_template(messages: readonly PromptMessage[], options: object): { input_ids: Tensor };
  decode(tokens: readonly bigint[], options: object): string;
};

interface Model {
  readonly config: { vocab_size?: number; max_position_embeddings?: number };
  generate(settings: object): Promise<{ sequences: Tensor; past_key_values: Cache }>;
  dispose(): Promise<unknown>;
}

interface Library {
  AutoTokenizer: { from_pretrained(name: string): Promise<Tokenizer> };
  AutoModelForCausalLM: { from_pretrained(name: string, options: object): Promise<Model> };
  Tensor: new (type: string, data: Tensor["data"], dims: number[]) => Tensor;
  DynamicCache: new (entries: Cache) => Cache;
  InterruptableStoppingCriteria: new () => { interrupt(): void };
}

const SPECIAL_TOKEN = /<(?=\|[^|<>]{1,40}\|>|\/?s>|(?:start|end)_of_turn>)|\[(?=\/?INST\])/g;

export class LocalDecider implements Decider {
  readonly name: string;
  readonly vocabularySize: number | undefined;
  /**
   * The attention cache of the last call. Each prompt starts like the last, and reading it is most of the
   * work.
   */
  #lastCall: { tokens: readonly bigint[]; cache: Cache } | undefined;

  private constructor(
    private readonly settings: LocalModel,
    private readonly library: Library,
    private readonly tokenizer: Tokenizer,
    private readonly model: Model,
    private readonly isMasked: boolean,
  ) {
    this.name = settings.local;
    this.vocabularySize = model.config.vocab_size ?? 100_000;
  }

  static async load(home: string, settings: LocalModel, isMasked: boolean): Promise<LocalDecider> {
    const { local, dtype = "fp32", threads } = settings;
    try {
      const library = loadRuntime<Library>(home, true);
      const session_options = threads ? { intraOpNumThreads: threads } : {};
      const tokenizer = await library.AutoTokenizer.from_pretrained(local);
      const model = await library.AutoModelForCausalLM.from_pretrained(local, { dtype, session_options });
      return new LocalDecider(settings, library, tokenizer, model, isMasked);
    } catch (cause) {
      const hint = "`lorica memory setup` installs the runtime; a model needs ONNX weights";
      throw new LoricaError("MODEL_UNAVAILABLE", `${local} cannot be loaded: ${errorMessage(cause)}`, hint, {
        cause,
      });
    }
  }

  async decide({ messages, schema, tau, maxTokens, signal }: DecisionRequest): Promise<Decision> {
    const { tokenizer, model } = this;
    const { temperature = 0.7 } = this.settings;
    // Disarm special tokens. Otherwise a tool's result could end its turn and continue as the user.
    const plain = messages.map(({ role, content }) => ({
      role,
      content: content.replace(SPECIAL_TOKEN, "‹"),
    }));
    const inputs = tokenizer.apply_chat_template(plain, { add_generation_prompt: true });
    const prompt = [...inputs.input_ids.data];
    const contextTokens = model.config.max_position_embeddings ?? Number.POSITIVE_INFINITY;
    if (prompt.length + maxTokens > contextTokens)
      throw new LoricaError(
        "PROMPT_TOO_LONG",
        `${prompt.length} tokens and an answer of ${maxTokens} do not fit the ${contextTokens} that ${this.name} reads`,
        "allow fewer tools, or use a larger model",
      );
    const mask = this.isMasked ? schemaLogitsProcessor(schema, { tokenizer, tau, maxTokens }) : undefined;
    const { cache, length } = this.#cacheFor(prompt);
    const interruption = new this.library.InterruptableStoppingCriteria();
    const stop = (): void => interruption.interrupt();
    signal.addEventListener("abort", stop);
    const output = await model
      .generate({
        ...inputs,
        ...(cache && { past_key_values: cache }),
        ...(temperature > 0 ? { do_sample: true, temperature } : { do_sample: false }),
        max_new_tokens: maxTokens,
        logits_processor: mask ? [mask] : [],
        stopping_criteria: [interruption],
        return_dict_in_generate: true,
      })
      .finally(() => signal.removeEventListener("abort", stop));
    const tokens = [...output.sequences.data];
    this.#lastCall = { tokens: tokens.slice(0, -1), cache: output.past_key_values };
    const written = tokens.slice(prompt.length);
    return {
      text: mask?.answers(output)[0]?.text ?? tokenizer.decode(written, { skip_special_tokens: true }),
      usage: { input: prompt.length, output: written.length, cacheRead: length },
    };
  }

  async close(): Promise<void> {
    await this.model.dispose();
  }

  /** Returns the part of the last cache that covers the start that both prompts share. */
  #cacheFor(prompt: readonly bigint[]): { cache?: Cache; length: number } {
    const { tokens = [], cache = {} } = this.#lastCall ?? {};
    const layers = Object.entries(cache);
    let length = 0;
    while (length < prompt.length - 1 && prompt[length] === tokens[length]) length++;
    // Only plain attention keeps one entry for each token, so no other kind of cache can be truncated.
    if (length === 0 || layers.some(([, { dims }]) => dims.length !== 4 || dims[2] !== tokens.length))
      return { length: 0 };
    const cut = layers.map(([name, tensor]) => [name, this.#truncate(tensor, length)]);
    return { cache: new this.library.DynamicCache(Object.fromEntries(cut)), length };
  }

  /**
   * Keeps the first `length` tokens of a cache tensor. The library's `slice` would take longer than the whole
   * step.
   */
  #truncate({ type, data, dims }: Tensor, length: number): Tensor {
    const [, heads = 0, all = 0, width = 0] = dims;
    const kept = data.slice(0, heads * length * width);
    for (let head = 1; head < heads; head++)
      kept.set(data.subarray(head * all * width, (head * all + length) * width), head * length * width);
    return new this.library.Tensor(type, kept, [1, heads, length, width]);
  }
}
