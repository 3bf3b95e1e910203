import { hash } from "node:crypto";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import { refusalError } from "../../../warden/client/warden.js";
import { AnswerCollector } from "./answer.js";
import type { ModelMemory } from "./memory.js";
import type { AnyModel, SdkCallOptions, SdkModel, SdkPart } from "./sdk.js";

interface StartedCall<Result> {
  readonly result: Result;
  readonly answer: AnswerCollector;
  /** Seals the outcome, and then saves the exchange to memory. */
  end(): Promise<void>;
}

/**
 * Returns a proxy of the model whose calls are sealed before they are sent, and whose outcomes are sealed
 * afterwards.
 */
export function gateModel<Given extends AnyModel>(
  client: HostClient,
  given: Given,
  memory: ModelMemory | undefined,
): Given {
  if (typeof given?.doGenerate !== "function")
    throw new LoricaError(
      "USAGE",
      'Lorica wraps a model object; in place of a name, pass gateway("NAME") from "ai"',
    );
  const model = given as unknown as SdkModel;

  async function begin<Result>(
    asked: SdkCallOptions,
    call: (options: SdkCallOptions) => PromiseLike<Result>,
  ): Promise<StartedCall<Result>> {
    const options = memory ? { ...asked, prompt: await memory.recallInto(asked.prompt) } : asked;
    const request = recordedRequest(options);
    const verdict = await client.proposeModelCall({ model: model.modelId, prompt: JSON.parse(request) });
    if (!verdict.allowed) throw refusalError(verdict);
    const answer = new AnswerCollector(request.length);
    const end = async (): Promise<void> => {
      const report = answer.report();
      await verdict.report(report);
      if (report.ok) await memory?.save(asked.prompt, answer.text);
    };
    try {
      return { result: await call(options), answer, end };
    } catch (error) {
      await verdict.report({ ok: false, result: { error: errorMessage(error) } });
      throw error;
    }
  }

  const gated: Omit<SdkModel, "modelId"> = {
    async doGenerate(asked) {
      const { result, answer, end } = await begin(asked, (options) => model.doGenerate(options));
      for (const part of result.content) answer.add(part);
      const { finishReason, usage, providerMetadata } = result;
      answer.add({ type: "finish", finishReason, usage, providerMetadata });
      await end();
      return result;
    },
    async doStream(asked) {
      const { result, answer, end } = await begin(asked, (options) => model.doStream(options));
      return { ...result, stream: recordStream(result.stream, answer, end) };
    },
  };
  return new Proxy(given, {
    get: (_, key) => Reflect.get(Object.hasOwn(gated, key) ? gated : given, key),
  });
}

/**
 * The request as it is recorded. Headers, provider options and tool settings are left out, since they can
 * hold API keys. A file is replaced by its hash.
 */
function recordedRequest({ prompt, tools }: SdkCallOptions): string {
  const request = { prompt, tools: tools?.map(({ name }) => name) };
  return JSON.stringify(request, function (this: Record<string, unknown>, key, value) {
    const original = this[key];
    return original instanceof Uint8Array ? `sha256:${hash("sha256", original)}` : value;
  });
}

/**
 * Passes a stream through, and seals its outcome. It reads ahead of the consumer, because the SDK does not
 * cancel an abandoned stream and the outcome must still be sealed. The `finish` part is held back until then,
 * and an error is delivered after the parts that came before it.
 */
function recordStream(
  source: ReadableStream<SdkPart>,
  answer: AnswerCollector,
  end: () => Promise<void>,
): ReadableStream<SdkPart> {
  const reader = source.getReader();
  let isCancelled = false;

  async function read(pass: (part: SdkPart) => void): Promise<void> {
    let finish: SdkPart | undefined;
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        answer.add(next.value);
        if (next.value.type === "finish") finish = next.value;
        else pass(next.value);
      }
    } catch (error) {
      answer.fail(error);
      throw error;
    } finally {
      await end();
    }
    if (finish) pass(finish);
  }

  let reading: Promise<void>;
  const ahead = new ReadableStream<SdkPart>({
    start(queue) {
      reading = read((part) => isCancelled || queue.enqueue(part));
      const close = (): unknown => isCancelled || queue.close();
      reading.then(close, close);
    },
  }).getReader();

  return new ReadableStream<SdkPart>(
    {
      async pull(controller) {
        const { done, value } = await ahead.read();
        if (!done) return controller.enqueue(value);
        await reading;
        if (!isCancelled) controller.close();
      },
      async cancel(reason) {
        isCancelled = true;
        answer.fail("the stream was cancelled");
        await Promise.allSettled([ahead.cancel(), reader.cancel(reason), reading]);
      },
    },
    { highWaterMark: 0 },
  );
}
