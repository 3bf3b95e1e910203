// A scripted model on the loopback. A request that names a key of the script gets those tool calls, one at a time,
// and then an answer. Each request is printed as a line of JSON.
import { createServer } from "node:http";
import { answerBot } from "./telegram.mjs";

const [port, script] = process.argv.slice(2).map((word) => JSON.parse(word));

createServer(async (request, response) => {
  const text = Buffer.concat(await request.toArray()).toString();
  if (request.url.startsWith("/bot")) return answerBot(request.url.split("/").at(-1), text, response);
  const body = JSON.parse(text);
  console.log(JSON.stringify(body));
  const asked = JSON.stringify(body.messages.filter(({ role }) => role === "user"));
  const [, calls = []] = Object.entries(script).findLast(([words]) => asked.includes(words)) ?? [];
  const made = body.messages.filter(({ role }) => role === "tool").length;
  const [name, args] = calls[made] ?? [];
  const call = {
    index: 0,
    id: `call_${made}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  };
  const choices = [
    { delta: { role: "assistant", ...(name ? { tool_calls: [call] } : { content: "All done." }) } },
    { delta: {}, finish_reason: name ? "tool_calls" : "stop" },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const choice of choices)
    response.write(`data: ${JSON.stringify({ model: body.model, choices: [{ index: 0, ...choice }] })}\n\n`);
  response.end("data: [DONE]\n\n");
}).listen(port, "127.0.0.1", () => console.log("listening"));
