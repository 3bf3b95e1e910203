// Usage: node append.mjs AGENT RECORDS IN_FLIGHT. Prints records a second. append.py writes the same record.
/** @type {typeof import("../dist/ledger/public.js")} */
const { openLedger } = await import(new URL("../dist/ledger/public.js", import.meta.url).href);

const [agent, records, inFlight] = process.argv.slice(2);
const ledger = await openLedger({ agent });
let next = 0;

/** @returns {Promise<unknown>} */
function append() {
  const step = next++;
  return ledger.append({
    type: "tool",
    trigger: { source: "bench", request: `deploy service ${step} to production` },
    context: {
      session_id: "a1b2c3d4-e5f6-7890-abcd-ef1234567890",
      environment: { region: "west", attempt: step },
    },
    reasoning: { analysis: "The checks passed, and the window is open.", confidence: 0.9 },
    execution: {
      tool_calls: [{ tool: "deploy", arguments: { replicas: 3 }, success: true, duration_ms: 12 }],
    },
    outcome: { status: "success", summary: "deployed" },
  });
}

await append(); // As in append.py, making the key and the database is not timed.
const began = performance.now();
await Promise.all(
  Array.from({ length: Number(inFlight) }, async () => {
    while (next < Number(records)) await append();
  }),
);
console.log(((next - 1) / (performance.now() - began)) * 1000);
await ledger.close();
