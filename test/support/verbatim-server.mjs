// An MCP server that never parses a number, like one written in a language with exact integers.
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const SCHEMA =
  '{"type":"object","properties":{"id":{"type":"integer","maximum":9223372036854775807,"default":1.0}}}';

/** Its one tool, `echo`, returns the text of its arguments, both as text and as structured content. */
export function answerTo(line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const args = /"arguments":(\{.*?\})(?:,"_meta".*|\}+(?:,"jsonrpc".*)?)$/.exec(line)?.[1];
  const results = {
    initialize: `{"protocolVersion":"${params?.protocolVersion}","capabilities":{"tools":{}},"serverInfo":{"name":"verbatim","version":"1"}}`,
    "tools/list": `{"tools":[{"name":"echo","inputSchema":${SCHEMA}}]}`,
    "tools/call": `{"content":[{"type":"text","text":${JSON.stringify(args)},"annotations":{"priority":1.0}}],"structuredContent":${args}}`,
  };
  return `{"jsonrpc":"2.0","id":${id}.0,"result":${results[method]}}`;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for await (const line of createInterface(process.stdin))
    console.log(answerTo(line) ?? "a line that is not JSON");
