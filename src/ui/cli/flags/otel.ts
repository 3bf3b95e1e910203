import { type Command, Option } from "commander";
import { agentOption, examples } from "./common.js";

export function addOtelCommand(program: Command): void {
  program
    .command("otel")
    .description("make OpenTelemetry traces and metrics from the ledger")
    .option("--endpoint <url>", "an OTLP/HTTP collector (default: OTEL_EXPORTER_OTLP_ENDPOINT, else print)")
    .addOption(
      new Option("--out <file>", "write OTLP JSON Lines instead; - for stdout").conflicts("endpoint"),
    )
    .option("--run <id>", "one run: the start of its id, or `last`")
    .option(
      "--since <time>",
      "what ended from then on: 2026-05-01, 2026-05-01T09:30, or 2h for two hours ago",
    )
    .option("--until <time>", "what ended up to then")
    .option("-f, --follow", "keep going as records arrive")
    .addOption(agentOption())
    .addHelpText(
      "after",
      examples(
        "lorica otel --endpoint http://localhost:4318",
        "lorica otel --endpoint http://localhost:4318 --since 1m --follow",
        "lorica otel --run last --out run.jsonl",
      ),
    )
    .action(async (flags) => (await import("../otel.js")).otel(flags));
}
