// Six tools and 42 requests. The requests, and the tool that each should get, are model-written.

/** @param {Record<string, object>} properties @returns {object} */
const exactly = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const TEXT = { type: "string", minLength: 1, maxLength: 80 };

/** @type {Record<string, { shown: string, parameters: Record<string, object>, requests: string[] }>} */
const TOOLS = {
  get_weather: {
    shown: 'city: string, unit: "celsius" or "fahrenheit"',
    parameters: { city: TEXT, unit: { enum: ["celsius", "fahrenheit"] } },
    requests: [
      "What is the weather in Lisbon, in celsius?",
      "Is it raining in Chicago? Use fahrenheit.",
      "How cold is it in Tromsø today?",
      "Give me the forecast for São Paulo.",
      "Do I need a coat in Kyoto?",
      "Weather for 北京, please.",
      "Tell me the temperature in Nairobi in fahrenheit.",
    ],
  },
  set_timer: {
    shown: "minutes: integer from 1 to 180, label: string",
    parameters: { minutes: { type: "integer", minimum: 1, maximum: 180 }, label: TEXT },
    requests: [
      "Set a timer for 12 minutes for the pasta.",
      "Remind me in half an hour to call Ana.",
      "Start a 45 minute timer called laundry.",
      "Time my tea: three minutes.",
      "I need a two hour timer for the roast.",
      "Wake me from my nap in 20 minutes.",
      "Count down 90 minutes for the exam.",
    ],
  },
  send_email: {
    shown: "to: email address, subject: string",
    parameters: { to: { type: "string", format: "email", maxLength: 60 }, subject: TEXT },
    requests: [
      "Email maria@example.com about the budget review.",
      'Send li@example.org a mail titled "Lunch on Friday?"',
      "Write to support@example.net that my order is late.",
      "Let omar@example.com know that the build is fixed.",
      "Send an email to hr@example.com with the subject Holiday request.",
      "Mail the agenda to team@example.org.",
      "Thank j.smith@example.com for the flowers by email.",
    ],
  },
  add_event: {
    shown: "title: string, date: YYYY-MM-DD",
    parameters: { title: TEXT, date: { type: "string", format: "date" } },
    requests: [
      "Add the dentist to my calendar on 2027-03-14.",
      "Put Noor's birthday on 5 June 2027.",
      "Schedule the product launch for January 20, 2027.",
      "Add an event: car service, 2027-02-01.",
      "Book the team retreat on the first of October 2027.",
      "My flight to Rome is on 2027-08-09. Add it to the calendar.",
      "Create a calendar event for the tax deadline, April 15 2027.",
    ],
  },
  set_light: {
    shown: 'room: "kitchen", "bedroom" or "office", on: boolean',
    parameters: { room: { enum: ["kitchen", "bedroom", "office"] }, on: { type: "boolean" } },
    requests: [
      "Turn on the kitchen light.",
      "Switch off the light in the bedroom.",
      "It is too dark in the office.",
      "Lights out in the kitchen.",
      "Could you put the bedroom lamp on?",
      "I left the office light on. Turn it off.",
      "Light up the kitchen, please.",
    ],
  },
  search_files: {
    shown: 'query: string, extensions: list of 1 to 3 strings such as "txt"',
    parameters: {
      query: TEXT,
      extensions: {
        type: "array",
        items: { type: "string", pattern: "^[a-z0-9]{1,4}$" },
        minItems: 1,
        maxItems: 3,
      },
    },
    requests: [
      "Find pdf files about invoices.",
      "Search my md and txt files for the word roadmap.",
      "Where is the xlsx file with the salaries?",
      "Look for holiday photos, jpg or png.",
      "Which py files mention tokenizer?",
      "Find the lease contract. It is a docx.",
      "Search csv files for March sales.",
    ],
  },
};

export const SCHEMA = {
  anyOf: Object.entries(TOOLS).map(([name, { parameters }]) =>
    exactly({ tool: { const: name }, arguments: exactly(parameters) }),
  ),
};

// With or without the mask, the model is told every constraint that it could miss, and sees two calls.
const LESSON = [
  {
    role: "system",
    content: [
      'Answer with one JSON object and nothing else: {"tool": name, "arguments": {...}}. Give every argument. The tools:',
      ...Object.entries(TOOLS).map(([name, { shown }]) => `${name}(${shown})`),
    ].join("\n"),
  },
  { role: "user", content: "How warm is it in Cairo?" },
  {
    role: "assistant",
    content: '{"tool": "get_weather", "arguments": {"city": "Cairo", "unit": "celsius"}}',
  },
  { role: "user", content: "Give me ten minutes for the eggs." },
  { role: "assistant", content: '{"tool": "set_timer", "arguments": {"minutes": 10, "label": "eggs"}}' },
];

export const TASKS = Object.entries(TOOLS).flatMap(([tool, { requests }]) =>
  requests.map((content) => ({ tool, chat: [...LESSON, { role: "user", content }] })),
);
