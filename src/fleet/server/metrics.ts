const COUNTERS = {
  requests_total: "Requests answered, by route and status.",
  request_seconds_total: "Time spent answering, by route.",
  records_total: "Records verified and stored.",
  cosignatures_total: "Checkpoints cosigned.",
  alarms_total: "Records and checkpoints refused as not of the history that is held.",
  handshakes_failed_total: "TLS connections refused or broken off.",
} as const;

/** This process's counts, in Prometheus's text format. No label tells of a tenant. */
export class Metrics {
  readonly #counts = new Map<string, Map<string, number>>();

  /** The values of `labels` must be the overseer's own words. */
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
