// The errors page, from the table of error codes.
import { ERROR_CODES } from "../../dist/base/error-codes.js";

const INTRODUCTION = `# Errors

Every failure that Lorica expects has three parts:

| Part | For | Contents |
|---|---|---|
| \`code\` | Programs | One of [the codes below](#codes). A code never changes its meaning |
| \`message\` | People | What went wrong. Its wording can change in any release, so do not match on it |
| \`hint\` | People | What to do next. Not every error has one |

## On the command line

The message goes to stderr, with the hint indented below it. The code is not printed.

\`\`\`text
$ lorica log --agent "my agent"
lorica: "my agent" is not an agent name
  use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit
\`\`\`

\`--json\` changes only how results are printed. An error is still plain text on stderr, so check the exit code before you
parse stdout. A check that runs and fails is a result: \`lorica verify --json\` prints
[its JSON](../guides/ledger.md#exit-codes-and-json-output) and exits with 1.

The [command reference](commands.md#exit-codes) lists the exit codes.

## In the library

Functions throw, or reject with, an \`Error\` whose \`name\` is \`"LoricaError"\`. It has \`code\`, \`message\` and \`hint\`, and
\`cause\` if it wraps another error. Test \`code\`:

\`\`\`js
try {
  await ledger.append(draft);
} catch (error) {
  if (error.code !== "LEDGER_BUSY") throw error;
  console.error(error.message, error.hint);
}
\`\`\`

The Python clients raise \`lorica.LoricaError\`. Its subclass \`CallRefused\` means that the gate refused a call, and its
subclass \`SchemaError\` has a \`code\` from this page.

## Over HTTP

The overseer and the console answer with an error status and the three parts as JSON:

\`\`\`json
{ "code": "NOT_FOUND", "message": "there is no such route", "hint": "/openapi.json lists them" }
\`\`\`

| Server | Status | When |
|---|---|---|
| Overseer | 400 | The request is malformed |
| Overseer | 403 | The caller, its role, its TPM quote or its checkpoint's signature is not accepted |
| Overseer | 404 | \`NOT_FOUND\` |
| Overseer | 409 | The request conflicts with what the overseer holds, or matches several records |
| Overseer | 413 | The request is over a size limit |
| Overseer | 422 | The records or the checkpoint fail verification |
| Overseer | 429, 503 | The caller is over a limit, or the overseer cannot serve now. Respect \`Retry-After\` if it is set |
| Overseer | 500 | \`OVERSEER_FAILED\`. The cause is only in the overseer's log |
| Console | 401 | \`CONSOLE_LOCKED\` |
| Console | 403 | The code ends in \`_REFUSED\` |
| Console | 400 | Any other error. A failed system call keeps the system's code, such as \`ENOENT\` |

There is one exception. As the C2SP witness protocol requires, a cosigning request that gives the wrong previous size gets
a 409 whose body is the right size, with the type \`text/x.tlog.size\`.

A fleet member that receives a code it does not know, from a newer overseer, reports it as \`FLEET_REFUSED\`.

## Codes

| Code | Meaning |
|---|---|`;

/** @returns {Promise<string>} */
export async function render() {
  const rows = Object.entries(ERROR_CODES)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([code, meaning]) => `| \`${code}\` | ${meaning} |`);
  return [INTRODUCTION, ...rows, ""].join("\n");
}
