import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { serve } from "../support/warded.js";

// biome-ignore lint/suspicious/noExplicitAny: tests look into requests of four shapes
export type Body = any;
export type Step = object | ((response: ServerResponse) => void);

/** Answers each request with the next step: a body, or a custom handler. The last one repeats. */
export async function scriptedServer(...steps: Step[]) {
  const requests: { path: string | undefined; headers: IncomingHttpHeaders; body: Body }[] = [];
  const { url } = await serve(async (request, response) => {
    const seen = requests.push({ path: request.url, headers: request.headers, body: await json(request) });
    const step = steps[seen - 1] ?? steps.at(-1);
    if (typeof step === "function") step(response);
    else response.setHeader("content-type", "application/json").end(JSON.stringify(step));
  });
  return { url, requests };
}

export function completion(content: string | null, finish_reason = "stop", refusal: string | null = null) {
  return {
    choices: [{ index: 0, finish_reason, message: { role: "assistant", content, refusal } }],
    usage: { prompt_tokens: 100, completion_tokens: 10, prompt_tokens_details: { cached_tokens: 40 } },
  };
}

export function failing(status: number, body: object, headers: Record<string, string> = {}): Step {
  return (response: ServerResponse) => void response.writeHead(status, headers).end(JSON.stringify(body));
}
