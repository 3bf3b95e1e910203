// One measurement of `lorica/memory`, in a process of its own. Prints its figures as JSON.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { median, PROJECT, quantile } from "./support.mjs";

/** @typedef {{ id: string, role: string, name: string, time: string, content: string }} Message */
/** @typedef {{ id: string, sessions: { session: string, messages: Message[] }[], questions: { question: string, evidence: string[] }[] }} Conversation */

const MESSAGES_PER_ADD = 2; // A turn, as a hook saves it.
const ROUNDS = 300;

/** @type {Conversation[]} */
const conversations = JSON.parse(
  readFileSync(join(PROJECT, "../shared/data/locomo/locomo-sample.json"), "utf8"),
);
const messages = conversations.flatMap(({ sessions }) => sessions.flatMap((session) => session.messages));
const questions = conversations.flatMap((conversation) =>
  conversation.questions.map(({ question }) => question),
);
const began = performance.now();
const { openMemory } = await import(join(PROJECT, "dist/memory/public.js"));

/** @param {string} mode @returns {Promise<object>} */
async function recall(mode) {
  const all = [];
  for (const { id, sessions, questions: asked } of conversations) {
    const memory = await openMemory({ agent: `${mode}-${id}` });
    for (const session of sessions) await memory.add(session);
    const shares = [];
    for (const { question, evidence } of asked) {
      const found = new Set((await memory.search(question)).map((/** @type {Message} */ hit) => hit.id));
      shares.push(evidence.filter((each) => found.has(each)).length / evidence.length);
    }
    all.push(shares);
    await memory.close();
  }
  /** @param {number[]} shares @returns {number} */
  const percent = (shares) => (100 * shares.reduce((sum, share) => sum + share)) / shares.length;
  return { percent: percent(all.flat()), worst: Math.min(...all.map(percent)), questions: all.flat().length };
}

/** Repeats the conversations. Each message gets a unique word, so that messages differ and the vocabulary grows. @param {number} first @returns {object} */
function turnFrom(first) {
  const numbers = Array.from({ length: MESSAGES_PER_ADD }, (_, offset) => first + offset);
  return {
    session: `session-${Math.floor(first / 20)}`,
    messages: numbers.map((number) => {
      const message = /** @type {Message} */ (messages[number % messages.length]);
      return { ...message, content: `${message.content} ref${number.toString(36)}` };
    }),
  };
}

/** @param {string} size @returns {Promise<object>} */
async function fill(size) {
  const memory = await openMemory({ agent: size });
  for (let first = 0; first < Number(size); first += MESSAGES_PER_ADD) await memory.add(turnFrom(first));
  const indexMs = await timed(() => memory.search("anything"));
  await memory.close();
  return { indexSeconds: indexMs / 1000 };
}

/** @param {string} size @returns {Promise<object>} */
async function use(size) {
  const memory = await openMemory({ agent: size });
  if ((await memory.search(questions[0])).length !== 10 || !memory.embeddings)
    throw new Error("the search does not work");
  const openMs = performance.now() - began;
  const searches = [];
  const adds = [];
  for (let round = 0; round < ROUNDS; round++)
    searches.push(await timed(() => memory.search(questions[(round * 7) % questions.length])));
  for (let round = 0; round < ROUNDS; round++)
    adds.push(await timed(() => memory.add(turnFrom(Number(size) + round * MESSAGES_PER_ADD))));
  await memory.close();
  return {
    openMs,
    searchMs: median(searches),
    searchP99: quantile(searches, 0.99),
    addMs: median(adds),
    addP99: quantile(adds, 0.99),
    megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6,
  };
}

/** @param {() => Promise<unknown>} work @returns {Promise<number>} */
async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const [task = "", argument = ""] = process.argv.slice(2);
console.log(JSON.stringify(await new Map(Object.entries({ recall, fill, use })).get(task)?.(argument)));
