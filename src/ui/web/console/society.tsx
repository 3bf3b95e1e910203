import type { VNode } from "preact";
import { count, formatThousands } from "../../../base/display.js";
import type { SocietyView } from "../../console/api-types.js";
import { Badge, Text } from "../shared/components.js";
import { agentPath, useLoaded } from "./api.js";
import { Empty, Panel, Table, WhenLoaded } from "./components.js";

const RELOAD_EVERY_MS = 10_000;
const TONES: Record<string, "good" | "warn"> = { paid: "good", expired: "warn" };

export function SocietyTab({ agent }: { agent: string }): VNode {
  return (
    <WhenLoaded of={useLoaded<SocietyView | null>(agentPath(agent, "/society"), RELOAD_EVERY_MS)}>
      {(society) =>
        society === null ? (
          <Panel title="Society">
            <Empty>
              This agent is in no society, so it has no contracts. <code>lorica society --help</code> explains
              how to create one.
            </Empty>
          </Panel>
        ) : (
          <>
            <Panel title="Balances">
              <p class="quiet">
                <Text>{society.name}</Text>, generation {society.generation}. The treasury has{" "}
                {count(society.treasury, "credit")}.
              </p>
              <Table
                headings={["Member", "Status", "Credits", "Karma"]}
                rows={society.members.map(({ name, standing, credits, karma }) => [
                  name,
                  <Text key="name">{name}</Text>,
                  standing,
                  formatThousands(credits),
                  formatThousands(karma),
                ])}
              />
            </Panel>
            <Panel title="Contracts">
              {society.contracts.length === 0 ? (
                <Empty>There is no contract yet.</Empty>
              ) : (
                <Table
                  headings={["Contract", "State", "Client", "Parties", "Credits"]}
                  rows={society.contracts.map(({ id, title, status, client, parties, budget }) => [
                    id,
                    <Text key="title">{title}</Text>,
                    <Badge key="status" tone={TONES[status]}>
                      {status}
                    </Badge>,
                    <Text key="client">{client}</Text>,
                    <Text key="parties">{parties.join(", ")}</Text>,
                    formatThousands(budget),
                  ])}
                />
              )}
            </Panel>
          </>
        )
      }
    </WhenLoaded>
  );
}
