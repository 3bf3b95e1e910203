// As much of Telegram's Bot API as a bot needs to get messages and answer them. Each line of input is a message for it.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const BOT = {
  id: 7,
  is_bot: true,
  first_name: "Claw",
  username: "claw_bot",
  can_read_all_group_messages: true,
};
const updates = [];
let messages = 0;
const stamped = (message) => ({ message_id: ++messages, date: Math.floor(Date.now() / 1000), ...message });

createInterface(process.stdin).on("line", (line) =>
  updates.push({ update_id: updates.length + 1, message: stamped(JSON.parse(line)) }),
);

const METHODS = {
  getMe: () => BOT,
  getWebhookInfo: () => ({ url: "" }),
  getUpdates: ({ offset = 0 }) =>
    sleep(200).then(() => updates.filter(({ update_id }) => update_id >= offset)),
  sendMessage({ chat_id: id, text }) {
    console.log(`sent ${JSON.stringify(text)}`);
    return stamped({ from: BOT, chat: { id: Number(id), type: "private" }, text });
  },
};

export async function answerBot(method, body, response) {
  const result = (await METHODS[method]?.(body.startsWith("{") ? JSON.parse(body) : {})) ?? true;
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ok: true, result }));
}
