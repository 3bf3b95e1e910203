import { type Command, Option } from "commander";
import { agentOption, examples } from "./common.js";

export function addLogCommand(program: Command): void {
  program
    .command("log")
    .description("Show what the agent ran, wrote and contacted, and what was refused.")
    .option("--run <id>", "show one run: the first characters of its id, or `last`")
    .option("--refusals", "show only what was refused")
    .option("--since <time>", "start at this time: 2026-05-01, 2026-05-01T09:30, or 2h for two hours ago")
    .option("--until <time>", "end at this time")
    .option("-f, --follow", "keep printing as new records arrive")
    .option("-v, --verbose", "print every event on its own line, with full arguments and results")
    .option("--json", "print the signed records as JSON Lines")
    .addOption(
      new Option(
        "--format <format>",
        "print one line for each action, for a spreadsheet (csv) or a SIEM (ocsf)",
      )
        .choices(["csv", "ocsf"])
        .conflicts("json"),
    )
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        "lorica log --run last",
        "lorica log --refusals --since 12h",
        "lorica log --follow",
        "lorica log --format csv > actions.csv",
      ),
    )
    .action(async (options) => (await import("../log/log.js")).log(options));
}

export function addOtelCommand(program: Command): void {
  program
    .command("otel")
    .description(
      "Export the agent's records as OpenTelemetry traces and metrics. Spans that have not ended are left out. Exits with 1 if the collector rejects any data.",
    )
    .option(
      "--endpoint <url>",
      "send to this OTLP/HTTP collector (default: OTEL_EXPORTER_OTLP_ENDPOINT, or else print to stdout)",
    )
    .addOption(
      new Option("--out <file>", "write OTLP JSON Lines to this file instead, or - for stdout").conflicts(
        "endpoint",
      ),
    )
    .option("--run <id>", "export one run: the first characters of its id, or `last`")
    .option(
      "--since <time>",
      "only spans that ended from this time on: 2026-05-01, 2026-05-01T09:30, or 2h for two hours ago",
    )
    .option("--until <time>", "only spans that ended up to this time")
    .option("-f, --follow", "keep exporting as new records arrive")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        "lorica otel --endpoint http://localhost:4318",
        "lorica otel --endpoint http://localhost:4318 --since 1m --follow",
        "lorica otel --run last --out run.jsonl",
      ),
    )
    .action(async (flags) => (await import("../log/otel.js")).otel(flags));
}
