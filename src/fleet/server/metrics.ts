const COUNTERS = {
  requests_total: "Requests answered, by route and status.",
  request_seconds_total: "Time spent answering, by route.",
  records_total: "Records verified and stored.",
  cosignatures_total: "Checkpoints cosigned.",
  alarms_total: "Records and checkpoints refused because they conflict with the stored history.",
  handshakes_failed_total: "TLS handshakes that were refused or interrupted.",
} as const;

/** This process's counters, in Prometheus's text format. No label reveals anything about a tenant. */
export class Metrics {
  readonly #counts = new Map<string, Map<string, number>>();

  /** Label values are not escaped, so they must never come from a request. */
  add(name: keyof typeof COUNTERS, amount = 1, labels: Record<string, string | number> = {}): void {
    const pairs = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
    const key = pairs.length > 0 ? `{${pairs}}` : "";
    const series = this.#counts.get(name) ?? new Map<string, number>();
    this.#counts.set(name, series.set(key, (series.get(key) ?? 0) + amount));
  }

  render(gauges: Record<string, [help: string, value: number]>): string {
    const family = (name: string, type: string, help: string, series: Iterable<[string, number]>): string =>
      [
        `# HELP lorica_${name} ${help}`,
        `# TYPE lorica_${name} ${type}`,
        ...Array.from(series, ([key, value]) => `lorica_${name}${key} ${value}`),
        "",
      ].join("\n");
    return [
      ...Object.entries(COUNTERS).map(([name, help]) =>
        family(name, "counter", help, this.#counts.get(name) ?? [["", 0]]),
      ),
      ...Object.entries(gauges).map(([name, [help, value]]) => family(name, "gauge", help, [["", value]])),
    ].join("");
  }
}
