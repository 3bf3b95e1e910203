// Maps the controls of compliance frameworks to the evidence that Lorica can provide. Both the report page
// and docs/reference/compliance.md are generated from this table; run `npm run docs` after changing it.

/** A kind of evidence that a report can contain. */
export type Evidence =
  | "records"
  | "integrity"
  | "approvals"
  | "policy"
  | "refusals"
  | "containment"
  | "anchors"
  | "erasure"
  | "sandbox";

interface Control {
  readonly id: string;
  readonly title: string;
  /** What Lorica provides toward this control. */
  readonly shows: string;
  /** What the user must still do. */
  readonly yours: string;
  readonly evidence: readonly Evidence[];
}

interface Framework {
  readonly name: string;
  readonly source: string;
  readonly controls: readonly Control[];
}

type Capability = Pick<Control, "shows" | "evidence">;

export const CAVEAT: string =
  "Lorica holds no certification, has had no independent audit, and makes no system compliant. Its cryptography is not FIPS-validated. This mapping is not legal advice: it names a few controls of each framework for which the record can be evidence, and your assessor decides whether it is. What it says of confinement, and of what the kernel and the proxy saw, holds only under lorica run. A record written outside the sandbox is self-reported.";

// The frameworks ask for the same few things, so each claim about Lorica is written once and shared.
const RECORDING: Capability = {
  shows:
    "Each run's start and end, and the programs, file writes, connections and gated calls between, with their time and source, and whether they were refused.",
  evidence: ["records", "refusals"],
};
const SEALING: Capability = {
  shows:
    "Each record is hashed, linked to the one before, and signed with a key that a confined agent cannot reach. Verification finds an edit, offline.",
  evidence: ["integrity", "anchors"],
};
const CONFINING: Capability = {
  shows:
    "The agent reaches only the paths, hosts and gated tools that its policy allows. The run's records name that policy by its hash.",
  evidence: ["sandbox", "policy", "refusals"],
};
const EGRESS: Capability = {
  shows:
    "The sandbox has no network of its own. The warden connects only to allowed hosts, and records connections and refusals.",
  evidence: ["sandbox", "policy", "refusals"],
};
const MONITORING: Capability = {
  shows:
    "Patterns such as a sweep of hosts, a mass change of files or an opened decoy are sealed as findings, and raise the agent's level.",
  evidence: ["containment", "refusals"],
};
const STOPPING: Capability = {
  shows:
    "An operator can restrict, isolate, freeze or end an agent. The order is sealed, with who gave it and the reason that they stated.",
  evidence: ["containment"],
};
const APPROVING: Capability = {
  shows:
    "A call that the policy marks for approval waits for an operator, and is denied if nobody answers. The answer is signed, and sealed with who gave it.",
  evidence: ["approvals", "policy"],
};
const READING: Capability = {
  shows:
    "The record can be read as plain text, selected by run, time or refusal, and written as JSON, CSV or OCSF.",
  evidence: ["records", "refusals"],
};
const RETAINING: Capability = {
  shows: "Lorica only appends to the ledger, and never prunes it. A fleet's overseer holds a second copy.",
  evidence: ["records", "integrity"],
};
const TIMESTAMPING: Capability = {
  shows:
    "Each record has a time from the machine's clock. An anchor is a third party's statement that the records existed by a certain time.",
  evidence: ["records", "anchors"],
};
const ERASING: Capability = {
  shows:
    "Memories, command lines and the stored text of calls can be erased, and the chain still verifies. Forgetting a memory seals a certificate.",
  evidence: ["erasure"],
};

function control(id: string, title: string, capability: Capability, yours: string): Control {
  return { id, title, ...capability, yours };
}

// biome-ignore format: each control reads best as one row, with the user's duties on the line below
export const FRAMEWORKS: readonly Framework[] = [
  {
    name: "NIST SP 800-53",
    source: "Revision 5, as first published. Checked against NIST's OSCAL catalog, in usnistgov/oscal-content.",
    controls: [
      control("AU-3", "Content of Audit Records", RECORDING,
        "Tie each agent to a person. Reads are recorded only by the eBPF observer, which needs root."),
      control(
        "AU-5",
        "Response to Audit Logging Process Failures",
        {
          shows:
            "If the ledger falls behind, the agent waits, and if it fails, the run ends. A run with no closing record is shown as cut short.",
          evidence: ["records"],
        },
        "Alert someone, and watch the disk. A warden that is killed loses its last second of events.",
      ),
      control("AU-9", "Protection of Audit Information", SEALING,
        "Keep checkpoints elsewhere, verify on a schedule, and alert on a failure. Your own OS user can read, rewrite or delete the ledger."),
      control("AU-10", "Non-repudiation", APPROVING,
        "Bind keys to people, and pin each operator's key when you verify. A local approver is an OS user and a host name."),
    ],
  },
  {
    name: "NIST AI RMF",
    source:
      "AI RMF 1.0 (NIST AI 100-1). Checked against secondary sources: public transcriptions of its Core. The titles are ours.",
    controls: [
      control("MAP 3.5", "Defined human oversight", APPROVING,
        "Decide which calls need a person, write that process down, and assess it."),
      control("MEASURE 2.4", "Monitoring in production", RECORDING,
        "Measure whether the work is right and fair. Lorica records actions, and does not judge their quality."),
      control("MANAGE 2.4", "Disengaging a system", STOPPING,
        "Say who stops an agent and when, and what takes over its work."),
      control("MANAGE 4.1", "Monitoring after deployment", MONITORING,
        "The plan itself, with feedback from users, appeals, recovery and decommissioning."),
    ],
  },
  {
    name: "EU AI Act",
    source:
      "Regulation (EU) 2024/1689, whose articles 12 to 14 concern high-risk systems. Checked against secondary sources: public quotations of the Official Journal's text.",
    controls: [
      control("Article 12(1), (2)", "Record-keeping", RECORDING,
        "Find out whether your system is high-risk, and which events its purpose calls for. Lorica records the agent, not the rest of that system."),
      control("Article 13(3)(f)", "Telling deployers how to use the logs", READING,
        "Write the instructions for use. Lorica's pages describe its own record, and nothing of your model's abilities or limits."),
      control("Article 14(4)(d)", "Human oversight: overriding", APPROVING,
        "Assign people who can judge the calls. Only gated calls can be held, and an agent's own tools only if it asks."),
      control("Article 14(4)(e)", "Human oversight: stopping", STOPPING,
        "Make sure that a halt is a safe state. A freeze takes back nothing that was already sent."),
    ],
  },
  {
    name: "SOC 2",
    source:
      "The AICPA's 2017 Trust Services Criteria. Checked against secondary sources: public transcriptions, Wazuh's among them. The titles are ours.",
    controls: [
      control("CC6.1", "Logical access", CONFINING,
        "Write and review the policy, and control people's access to the machine and its keys."),
      control("CC6.7", "Movement of information", EGRESS,
        "Choose the hosts: an allowed one can receive whatever the agent can read. Lorica does not decrypt TLS."),
      control("CC7.2", "Monitoring for anomalies", MONITORING,
        "Analyse each finding. An agent that knows the thresholds can stay below them."),
      control("CC7.4", "Responding to incidents", STOPPING,
        "The response programme: roles, repair, communication and review."),
    ],
  },
  {
    name: "ISO 27001",
    source:
      "ISO/IEC 27001:2022, Annex A. The standard is sold, so this was checked against secondary sources: public lists of its controls.",
    controls: [
      control(
        "A.5.28",
        "Collection of evidence",
        {
          shows:
            "A bundle holds the records with their keys, policies, checkpoints and anchors, and a receipt proves one record. Both verify offline.",
          evidence: ["integrity", "anchors", "policy"],
        },
        "The procedure and the chain of custody. Hand over the public key through a separate channel.",
      ),
      control("A.8.3", "Information access restriction", CONFINING,
        "Derive the agent's policy from your own rules of access."),
      control("A.8.15", "Logging", RECORDING,
        "Store, protect and analyse the record, and log the rest of the system."),
      control("A.8.16", "Monitoring activities", MONITORING,
        "Send the notices to someone who evaluates them. Delivery of each is attempted only once."),
    ],
  },
  {
    name: "HIPAA",
    source:
      "The Security Rule, 45 CFR part 164. Checked against secondary sources: public quotations of the rule.",
    controls: [
      control("164.308(a)(1)(ii)(D)", "Information system activity review", READING,
        "Review it regularly, and keep proof that you did."),
      control("164.312(a)(1)", "Access control", CONFINING,
        "Grant the rights, and identify each person. An allowed host, such as a model's vendor, can receive any health data that the agent can read."),
      control("164.312(b)", "Audit controls", RECORDING,
        "Turn on the recording of reads, which needs root. Keep health data out of paths and the names of hosts and tools: those cannot be erased."),
    ],
  },
  {
    name: "GDPR",
    source: "Regulation (EU) 2016/679. Checked against secondary sources: public quotations of the articles.",
    controls: [
      control(
        "Article 5(1)(c)",
        "Data minimisation",
        {
          shows:
            "Command lines, stated reasons, and the arguments and results of calls enter the ledger only as salted hashes. Their text is stored separately, for 30 days by default. Requests to a model are kept only if you ask.",
          evidence: ["erasure", "policy"],
        },
        "Decide what the agent may read and remember. Expired text is hidden at once, but removed only at the agent's next run.",
      ),
      control("Article 17", "Right to erasure", ERASING,
        "Find a person's data, and reach backups and exports. Names, paths, hosts and operators' reasons are stored unencrypted in the ledger, and cannot be erased. Nor can the command lines and reasons that version 0.1.0 recorded."),
      control(
        "Article 32(1)(a), (b)",
        "Security of processing",
        {
          shows:
            "Memories are encrypted with AES-256-GCM, the agent is confined, and an edit of the record is detected.",
          evidence: ["sandbox", "integrity"],
        },
        "Encrypt the disk: the ledger and stored text are not encrypted. By default your OS user can read the memory's key.",
      ),
    ],
  },
  {
    name: "PCI DSS",
    source:
      "Version 4.0, requirement 10. Checked against secondary sources: public transcriptions of the standard. The titles are ours.",
    controls: [
      control("10.2.2", "Details of each event", RECORDING,
        "Tie each agent to a user. A kernel event is an attempt, and does not say whether it succeeded. Keep card data out of paths, which stay, and out of command lines, which are kept for 30 days by default."),
      control("10.3.3", "Prompt central backup of logs", RETAINING,
        "Run an overseer and secure its database, or copy bundles away. What a machine has not sent is not protected."),
      control("10.3.4", "Detecting changes to logs", SEALING,
        "Verify on a schedule against a checkpoint kept elsewhere, and raise the alert."),
      control("10.5.1", "Twelve months of history", RETAINING,
        "Keep the files that long, with three months at hand. Stored text expires after 30 days unless you raise record.retention."),
    ],
  },
  {
    name: "FedRAMP",
    source:
      "The Rev 5 Moderate baseline of January 2024. Checked against its OSCAL profile, in GSA/fedramp-automation, and NIST's catalog. Lorica has no authorisation, and cannot be used where validated cryptography is required.",
    controls: [
      control("AU-3(1)", "Additional Audit Information", RECORDING,
        "The baseline also asks for bytes sent and received, and whole privileged commands. Bytes are recorded only from L1 on, and command lines are redacted, cut at 8,192 characters, and kept only as long as record.retention says."),
      control("AU-6", "Audit Record Review, Analysis, and Reporting", READING,
        "Review at least weekly, and report what you find."),
      control("AU-8", "Time Stamps", TIMESTAMPING,
        "Keep the clock right; the baseline asks for a granularity of one second. Lorica trusts the clock."),
      control("AU-11", "Audit Record Retention", RETAINING,
        "Storage and backups for the time that M-21-31 sets, and disposal after it."),
    ],
  },
  {
    name: "FINRA and SEC 17a-4",
    source:
      "17 CFR 240.17a-4(f) as amended in 2022, and FINRA Rule 4511. Checked against secondary sources: public quotations of the rules. The titles are ours.",
    controls: [
      control("17a-4(f)(2)(i)", "An audit trail, or storage that cannot be rewritten", SEALING,
        "Keep bundles in a system that meets the rule. Lorica is not WORM storage, and cannot re-create a record that was changed or deleted."),
      control(
        "17a-4(f)(2)(ii)",
        "Automatic verification",
        {
          shows:
            "During a run the warden verifies its chain repeatedly, and ends the run if that fails. An overseer verifies records before it stores them.",
          evidence: ["integrity"],
        },
        "Verify your archive too. Only a checkpoint kept elsewhere shows that a chain is complete.",
      ),
      control("17a-4(f)(2)(iv)", "Readable and usable copies", READING,
        "Produce them when asked, with a bundle: the text log, CSV and OCSF carry no signatures."),
      control("FINRA 4511(b)", "Six years, where no other period is set", RETAINING,
        "Decide what counts as a book or record, and preserve it. Stored text expires after 30 days by default, and an operator can erase it."),
    ],
  },
  {
    name: "CMMC",
    source:
      "CMMC 2.0, Level 2, whose requirements are those of NIST SP 800-171 Revision 2. Checked against secondary sources: public transcriptions. The titles are ours.",
    controls: [
      control("AU.L2-3.3.1", "Creating and keeping audit logs", RECORDING,
        "Say which events you need and for how long, and log the rest of the system."),
      control("AU.L2-3.3.8", "Protecting audit information", SEALING,
        "Limit who can reach the ledger and Lorica's own files. Signatures show a change, and do not prevent one."),
      control("IR.L2-3.6.1", "Handling incidents", STOPPING,
        "Preparation, analysis, recovery and the response to users."),
      control("SC.L2-3.13.6", "Denying network traffic by default", EGRESS,
        "Justify each allowed host, and do the same for all that runs outside the sandbox."),
    ],
  },
];
