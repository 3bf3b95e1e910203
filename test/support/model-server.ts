import type { ServerResponse } from "node:http";
import { type ApiName, answerIn, type Part, transcriptOf } from "./answers.js";
import { KEY } from "./models.js";
import { serve } from "./warded.js";

/** An answer, or a function that writes one itself. */
export type Reply = Part[] | ((response: ServerResponse, api: ApiName) => unknown);

function apiAt(path: string): ApiName {
  if (path.includes(":")) return "gemini";
  return path.endsWith("/messages") ? "anthropic" : path.endsWith("/responses") ? "responses" : "chat";
}

/** A scripted stand-in for the vendors' servers. It gives the replies in order, and rejects a malformed conversation. */
export async function serveReplies(...replies: Reply[]) {
  const requests = [];
  const checks = { isOn: true };
  const transcripts: string[][] = [];
  const server = await serve(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    const [path] = request.url.split("?");
    const api = apiAt(path);
    const { authorization, "x-api-key": anthropic, "x-goog-api-key": gemini } = request.headers;
    if ((anthropic ?? gemini ?? authorization?.slice(7)) !== KEY) return void response.writeHead(401).end();
    requests.push({ url: request.url, body });
    try {
      if (checks.isOn) transcripts.push(transcriptOf(api, body));
    } catch (error) {
      return void response.writeHead(400).end(JSON.stringify({ error: { message: error.message } }));
    }
    const reply = replies.shift() ?? [{ text: "no more replies" }];
    if (typeof reply === "function") return reply(response, api);
    const { whole, frames } = answerIn(api, reply, `answer${requests.length}`);
    const isStream = body.stream || path.includes(":stream");
    response.writeHead(200, { "content-type": isStream ? "text/event-stream" : "application/json" });
    for (const piece of isStream ? frames : [JSON.stringify(whole, null, 1)]) response.write(piece);
    response.end();
  });
  return {
    ...server,
    replies,
    checks,
    requests,
    transcripts,
    credentials: {
      anthropic: { url: server.url },
      openai: { url: `${server.url}/v1` },
      gemini: { kind: "gemini", url: server.url },
    },
    env: { ANTHROPIC_API_KEY: KEY, OPENAI_API_KEY: KEY, GEMINI_API_KEY: KEY },
  };
}
