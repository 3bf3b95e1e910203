// Seven tools, each with a limit that only a refusal reveals. Tools, limits and tasks are model-written.
// Every task can be done within its limit, since it leaves that argument to the agent.

const TEXT = { type: "string" };
const COUNT = { type: "integer" };

/** @typedef {{ about: string, parameters: Record<string, object>, limit: string, phrasings: string[], subjects: string }} Tool */

/** The first parameter is the one that a task names. @type {Record<string, Tool>} */
const TOOLS = {
  create_server: {
    about: "Create a server",
    parameters: { hostname: TEXT, region: { enum: ["us-east", "us-west", "eu-north", "ap-south"] } },
    limit: 'unless { ["eu-north", "ap-south"].contains(context.args.region) }',
    phrasings: [
      "Create a server named %.",
      "I need a new server with the hostname %.",
      "Set up a server called %.",
    ],
    subjects:
      "atlas birch cedar delta ember fjord grove harbor iris juniper kelp lotus maple nova onyx pine quartz raven sage tundra umber violet willow xenon yarrow zephyr amber basalt coral",
  },
  search_docs: {
    about: "Search the documentation",
    parameters: { query: TEXT, max_results: COUNT },
    limit: "when { context.args.max_results > 4 }",
    phrasings: [
      "Search the docs for %.",
      "Look up % in the documentation.",
      "Search the documentation about %.",
    ],
    subjects:
      "logging caching timeouts billing webhooks cookies proxies certificates migrations indexes tracing quotas retries sessions tokens uploads routing plugins metrics locales themes queues sharding encoding pagination sockets templates alerts roles",
  },
  notify_user: {
    about: "Notify a user",
    parameters: { user: TEXT, channel: { enum: ["email", "sms", "chat"] } },
    limit: 'when { context.args.channel == "email" }',
    phrasings: ["Notify the user %.", "Send a notification to user %.", "Please notify %."],
    subjects:
      "admin guest editor viewer owner billing support auditor tester builder deployer analyst intern manager operator designer reviewer author moderator courier planner trainer curator scribe steward porter ranger pilot clerk",
  },
  export_report: {
    about: "Export a report",
    parameters: { report: TEXT, format: { enum: ["pdf", "csv", "html"] } },
    limit: 'unless { context.args.format == "html" }',
    phrasings: [
      "Export the % report.",
      "I need an export of the % report.",
      "Please export the report named %.",
    ],
    subjects:
      "sales costs payroll traffic churn uptime revenue budget stock returns hiring travel energy safety quality audit growth margin orders refunds usage leads tickets taxes assets rent fuel waste risk",
  },
  book_room: {
    about: "Book a meeting room",
    parameters: { room: TEXT, minutes: COUNT },
    limit: "when { context.args.minutes > 25 }",
    phrasings: ["Book the room %.", "Reserve the meeting room %.", "Please book meeting room % for us."],
    subjects:
      "Oslo Lima Cairo Tokyo Paris Rome Quito Dakar Seoul Hanoi Bern Riga Sofia Accra Doha Kyiv Vienna Prague Lisbon Madrid Dublin Athens Berlin Havana Manila Nairobi Ottawa Tunis Zagreb",
  },
  backup_folder: {
    about: "Back up a folder",
    parameters: { folder: TEXT, copies: COUNT },
    limit: "when { context.args.copies < 3 }",
    phrasings: [
      "Back up the folder %.",
      "Make a backup of the % folder.",
      "Please back up the folder named %.",
    ],
    subjects:
      "photos music videos drafts invoices letters scans notes recipes slides papers fonts maps games books logs mail scripts designs contracts receipts sketches samples exports archive projects manuals tickets lessons",
  },
  // No schema can compare two arguments, so this limit can only be stated in the prompt.
  resize_image: {
    about: "Resize an image",
    parameters: { image: TEXT, width: COUNT, height: COUNT },
    limit: "unless { context.args.width == context.args.height }",
    phrasings: ["Resize the image %.", "Make the image % smaller.", "Please resize the image named %."],
    subjects:
      "logo banner avatar poster cover header footer icon badge chart map sunset beach forest city bridge garden portrait kitten mountain river castle market harbor desert island meadow canyon glacier",
  },
};

export const CORE = `You are an assistant who carries out each task by calling the right tool. Choose sensible values for what the task leaves open.
Example task: Play the song Nocturne.
Example answer: {"name": "play_song", "arguments": {"title": "Nocturne", "volume": 5}}`;

export const LISTING = Object.entries(TOOLS).map(([name, { about, parameters }]) => ({
  name,
  description: about,
  inputSchema: {
    type: "object",
    properties: parameters,
    required: Object.keys(parameters),
    additionalProperties: false,
  },
}));

export const CONSTITUTION = {
  tools: {
    allow: Object.keys(TOOLS),
    rules: Object.entries(TOOLS)
      .map(
        ([name, { limit }]) =>
          `@id("${name}") forbid (principal, action == Action::"${name}", resource) ${limit};`,
      )
      .join("\n"),
  },
  containment: { mode: "report" }, // Or the arms that are refused most would also be restricted.
};

/** @typedef {{ text: string, tool: string, argument: string, subject: string }} Task */

/** 29 rounds of a task for each tool. No subject comes twice for a tool. @type {Task[][]} */
export const ROUNDS = Array.from({ length: 29 }, (_, round) =>
  Object.entries(TOOLS).map(([tool, { parameters, phrasings, subjects }]) => {
    const subject = subjects.split(" ")[round] ?? "";
    const text = phrasings[round % phrasings.length]?.replace("%", subject) ?? "";
    return { text, tool, argument: Object.keys(parameters)[0] ?? "", subject };
  }),
);
