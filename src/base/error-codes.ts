// Import only the type from here on the start-up path of `lorica run` and of hooks, so that they do not load
// these sentences.

/**
 * Every code that a `LoricaError` can have, with one sentence on what happened and, where it is general, what
 * to do. Programs rely on the codes, so a code never changes its meaning. After a change, run `npm run docs`
 * to update docs/reference/errors.md.
 */
export const ERROR_CODES = {
  ABORTED: "A model call, task or check was canceled before it finished.",
  AGENT_CLOSED: "The agent object was used after it had been closed.",
  AGENT_CONTAINED:
    "The agent's containment level forbids this; read `lorica log`, and release the agent if that is allowed.",
  AGENT_NAME_INVALID:
    "The agent's name is not 1 to 64 letters, digits, dots, dashes and underscores starting with a letter or digit, or the file that stores a folder's agent name is damaged.",
  AGENT_STOPPED: "The agent's status in its society does not allow it to work.",
  ANCHOR_LOST: "A Solana anchor transaction was sent, but was not finalized within two minutes.",
  ANCHOR_SERVICE:
    "A timestamp authority or Solana node failed or answered badly, or another process is already sending the anchor; try again later.",
  ANCHOR_SETTINGS:
    "The stored anchor settings, or the stored copy of a pending Solana transaction, cannot be read.",
  ANSWER_CUT_OFF: "The model reached the token limit before it finished its answer; allow more tokens.",
  ANSWER_INVALID: "The model's answer is not JSON, or does not match the schema.",
  ANSWER_OVERTAKEN:
    "Your answer to a held call did not decide it, because the call was already approved or was refused anyway.",
  ANSWER_REFUSED: "The model declined to answer.",
  ANSWER_UNHEARD: "Your answer to a held call was stored, but the run has not picked it up.",
  ASSET_UNREADABLE: "A file could not be copied into the society's asset store.",
  ATTEST_NOTHING:
    "There is no commit to attest: the run is not known to have made any, or they are not in this repository; for a draft, run `lorica apply` first.",
  BACKUP_INVALID: "A memory backup is unreadable or inconsistent, or the passphrase does not open it.",
  CALL_AMBIGUOUS: "Several held calls are waiting; name one by its id.",
  CALL_REFUSED:
    "The warden refused a tool call, model call or memory operation; the message gives the reason.",
  CALL_UNKNOWN: "No such call is waiting or recorded, or its arguments have been erased.",
  CALL_UNSEEN:
    "Part of the held call is redacted or erased, so you cannot see what you would approve; add `--unseen` to approve it anyway.",
  CARD_INVALID: "An agent card is malformed or fails verification.",
  CAR_INVALID: "A file is not a readable CAR archive of memory blocks.",
  CERTIFICATE_INVALID: "A file of root certificates for timestamp authorities cannot be read.",
  CHAIN_FORKED:
    "The overseer was sent records or a checkpoint that contradict the history it already holds or has cosigned.",
  CHAIN_MOVED:
    "The overseer's copy of the chain, or its last cosigned checkpoint, has a different size than the request assumed; ask for the size and send again.",
  CHAIN_TAKEN:
    "The overseer already holds this chain, or a chain of this name, from another source; a new chain needs a new agent name.",
  CHAIN_UNEQUAL:
    "The checkpoint sent for cosigning covers a different number of records than the overseer holds.",
  CHAIN_UNREADABLE: "A chain file, bundle or report cannot be read or parsed.",
  CHECKPOINT_INVALID:
    "A checkpoint is unreadable or malformed, has too many anchors, or does not belong to this chain.",
  CHECKPOINT_UNRELATED:
    "The report has no proof that links it to the given checkpoint; ask for one made with `lorica report --checkpoint FILE`.",
  CHECKPOINT_UNSIGNED: "The checkpoint sent for cosigning is not validly signed for that chain.",
  CHECK_FAILED: "An acceptance check could not be run at all, so it gave no verdict.",
  COMMAND_REFUSED:
    "A program or model that would run outside the sandbox is missing, or is stored where an agent can write; install it elsewhere.",
  CONSOLE_FAILED:
    "The console could not handle a request because of an unexpected error; the message has the cause.",
  CONSOLE_LOCKED:
    "The browser has no valid console session; press Enter where `lorica console` runs, and open the new link.",
  CONSOLE_REFUSED: "The console refused a request that did not come from its own page.",
  CORE_ALTERED:
    "The agent's core in the vault is not the one that the ledger records; set it again with `lorica agent core FILE`.",
  CREDENTIAL_MISSING:
    "A credential that Lorica adds to requests is not set, or is not valid in an HTTP header; set it where you start Lorica.",
  DRAFT_BUSY:
    "A run or another command is using the draft, or an interrupted `lorica apply` must be finished first.",
  DRAFT_CHANGED: "The draft has changed since the console showed it. Reload its page, and review it again.",
  DRAFT_GIT_FAILED:
    "Git could not read or combine the draft's commits. The project and the draft are unchanged.",
  DRAFT_MISSING: "The agent or run has no draft, or none that waits.",
  DRAFT_UNREADABLE: "A draft's state is damaged or unreadable. Its files are still in its folder.",
  EBPF_LOST: "The eBPF observer exited during the run, so some file reads were not recorded.",
  EBPF_UNAVAILABLE:
    "The eBPF observer, which `record.reads` needs, cannot be loaded or does not work on this kernel.",
  EMBEDDINGS_UNAVAILABLE:
    "The embedding model or its runtime is not installed or cannot be loaded; run `lorica memory setup`.",
  FILE_UNREADABLE: "A file is missing, unreadable, damaged, too large or not UTF-8 text.",
  FLEET_BUSY:
    "Another process is renewing this certificate or rotating the overseer's keys; try again in a moment.",
  FLEET_EXISTS: "This home already has an overseer's keys; `lorica serve rotate` replaces them.",
  FLEET_EXPIRED:
    "The member's certificate or join token has expired; ask an operator for a new token, and join again.",
  FLEET_NONE: "This machine has not joined a fleet in the role needed, or has no overseer's keys.",
  FLEET_REFUSED:
    "The overseer refused the request, or gave an answer that this machine cannot understand or verify.",
  FLEET_STATE_UNREADABLE:
    "A file in which a member or an overseer keeps fleet state is damaged or inaccessible.",
  FLEET_UNATTESTED:
    "This machine's TPM has not attested the key that it connected with; run `lorica fleet renew`.",
  FLEET_UNHEARD:
    "This machine is in a fleet, but has not received its orders or constitution; run `lorica fleet sync`.",
  FLEET_UNREACHABLE: "No overseer could be reached, or none was able to serve the request.",
  FORMAT_VERSION: "A file or record has a format version that this Lorica does not know; upgrade Lorica.",
  GIT_CONFIG_UNREADABLE:
    "Git cannot read its configuration in the workspace, so its hooks cannot be protected; fix what `git config --list --show-scope` reports.",
  HOST_CONFIG_INVALID:
    "OpenClaw's configuration, or a file that Lorica keeps for it, cannot be read or safely edited.",
  HOST_PROFILE_INVALID: "A profile for `lorica run` is invalid; the message says where.",
  HOST_SETTINGS_UNUSABLE:
    "A coding agent's settings file cannot be read or edited, and was left unchanged; fix it and try again.",
  IMPORT_REFUSED:
    "The chain cannot be imported, because it is a Lorica chain or has a record that a ledger cannot hold.",
  IMPORT_REJECTED: "The chain to be imported failed verification.",
  JSON_INVALID:
    "A value has no canonical JSON form, or JSON text breaks one of the Capsule format's stricter rules.",
  JSON_SYNTAX: "A record's text is not valid JSON.",
  KEYRING_INVALID: "A keyring file is malformed.",
  KEYS_RETIRED:
    "The fleet's keys were rotated and this overseer lacks the new ones; copy `overseer.json` from where `lorica serve rotate` ran.",
  KEY_INVALID: "A key that you gave, or a key file, has the wrong format or length.",
  KEY_MISSING:
    "The key that signs this agent's chain is missing; restore it from a backup, or use another agent name.",
  KEY_UNREADABLE: "A key file cannot be read or is damaged.",
  LEASE_REFUSED:
    "A lease, constitution or key change from the overseer failed this machine's checks, and was not applied.",
  LEDGER_ALTERED:
    "The ledger is missing, or was changed or cut short by something other than Lorica; run `lorica verify`, and restore it from a backup.",
  LEDGER_BUSY: "Another process kept the ledger locked, or kept appending to it, for too long; try again.",
  LEDGER_CLOSED: "The ledger was used after it had been closed.",
  LEDGER_DAMAGED: "A stored record is malformed or inconsistent; run `lorica verify`.",
  LEDGER_DUPLICATE: "PostgreSQL refused a row because one with the same unique key exists.",
  LEDGER_EMPTY: "The agent, file or database has no chain, or no cosigned checkpoint, to read.",
  LEDGER_EXISTS:
    "The agent already has a chain, so nothing can be imported into it; choose a new name with `--agent`.",
  LEDGER_FOREIGN:
    "The file or database is not usable as a Lorica ledger, or the chain is a copy that only another machine may append to.",
  LEDGER_STORAGE: "SQLite or PostgreSQL failed to read or write the ledger; the message gives the cause.",
  LEDGER_VERSION: "The database's tables have a version that this Lorica does not know; upgrade Lorica.",
  LIMIT_REACHED:
    "The overseer's limit on a chain's stored policies, or on one machine's waiting calls, has been reached.",
  LOGIN_REFUSED:
    "A coding agent's subscription login is missing or no longer accepted; log in again outside the sandbox.",
  LOGIN_UNRENEWED:
    "A coding agent's subscription token could not be renewed, because the login server was unreachable or returned no token.",
  MEMORY_ALTERED:
    "Memory blocks or key shares are missing or differ from what was recorded; run `lorica memory verify`, and restore from a backup.",
  MEMORY_BLACK_BOX: "The vault is a black box, so it can never have a guardian.",
  MEMORY_CHANGED: "Another process changed the memory or the vault key at the same time; try again.",
  MEMORY_CLOSED: "The vault was used after it had been closed.",
  MEMORY_EMPTY: "There was no new text to remember.",
  MEMORY_EXISTS:
    "The agent already has a memory, so a backup cannot be restored into it; choose a new name with `--agent`.",
  MEMORY_FAILED: "The vault process failed or exited unexpectedly.",
  MEMORY_INVALID: "An argument or document given to the vault is malformed or over a limit.",
  MEMORY_LOCKED: "The vault cannot be opened, because its key or passphrase is missing, damaged or wrong.",
  MEMORY_NONE: "The agent has no memories yet.",
  MEMORY_NOT_GRANTED: "The recipient has no grant for these memories; `lorica memory grant CARD` makes one.",
  MEMORY_NO_GUARDIAN:
    "The vault has no guardian, the guardian's term has ended, or the guardian is someone else.",
  MEMORY_UNKNOWN: "The agent has no memory with that CID; a search shows the CID of each hit.",
  MEMORY_UNREADABLE: "A file to be imported into memory cannot be read, so nothing was added.",
  MEMORY_VERSION:
    "The vault's file of key shares is damaged, or is from another version of Lorica; upgrade, or restore it.",
  MODEL_UNAVAILABLE: "A local model cannot be loaded.",
  MUJOCO_ABSENT: "Rehearsing a motion plan needs the MuJoCo package, which is not installed.",
  NOT_FOUND: "The overseer or console has no such route, chain, record or other resource.",
  OTEL_COLLECTOR:
    "The OpenTelemetry collector did not accept the export; nothing is lost, so run the command again.",
  OTEL_SETTING: "An OpenTelemetry flag or environment variable is invalid.",
  OUTCOME_UNSEALED:
    "An audited function ran, but its outcome could not be recorded; do not just run it again, since `cause` holds its result or error.",
  OVERSEER_BUSY: "The overseer is handling too many requests; try again in a moment.",
  OVERSEER_FAILED: "The overseer had an internal error; its log gives the cause.",
  PATH_LOOP: "A path leads through a loop of symbolic links.",
  PATH_REFUSED:
    "A path cannot be safely resolved, or cannot be granted, masked or created as asked; the message gives the reason.",
  POLICY_ALTERED: "A stored constitution no longer matches its hash.",
  POLICY_EXISTS: "A constitution already exists where a new one would be written.",
  POLICY_INVALID: "The constitution, or a flag that sets part of it, is invalid; the message says where.",
  POLICY_STORE_UNREADABLE:
    "The file that lists the trusted constitutions cannot be read; restore it from a backup.",
  POLICY_UNKNOWN: "There is no constitution at that path, or none is stored under that hash.",
  POLICY_UNREADABLE: "The constitution's file cannot be read.",
  POLICY_UNTRUSTED:
    "The constitution is new, changed or missing since you last trusted it; review it with `lorica policy trust --dry-run`, then accept it with `lorica policy trust`.",
  PORT_UNAVAILABLE: "Lorica cannot listen on the port for the console or for `--publish`; choose another.",
  PROFILE_ENCLOSED: "The profile is encrypted to its subject, so this vault cannot read it.",
  PROFILE_EXISTS: "The vault already has a profile with that id; update or replace it.",
  PROFILE_UNKNOWN: "The vault has no such profile; `lorica memory profile list` shows those that it has.",
  PROFILE_UNPROVEN: "The claim is not true of the profile, or its issuer has not signed it for this vault.",
  PROMPT_TOO_LONG:
    "The prompt and the answer do not fit in the local model's context; allow fewer tools, or use a larger model.",
  QUERY_INVALID: "A ledger query has an invalid sequence number, limit or time.",
  QUOTA_REACHED:
    "The member has used up its storage at the overseer; `lorica serve --member-storage` raises the limit.",
  QUOTE_REFUSED:
    "A TPM quote from a member or an overseer could not be made, or does not match the expected measurements.",
  RATE_LIMITED: "The member is over the overseer's rate limit; wait for the time that the hint gives.",
  RECORD_AMBIGUOUS: "More than one record matches; name one by its chain, sequence number or full id.",
  RECORD_DUPLICATE: "The chain already has a record with that id.",
  RECORD_INVALID: "A draft record has an unknown or invalid field, or would be over 1 MiB.",
  RECORD_REJECTED:
    "The overseer refused a record that fails verification; run `lorica verify` on the machine that sent it.",
  RECORD_UNKNOWN:
    "There is no such record, or the record has no such field; `lorica log --json` lists the records.",
  REPLICA_FAILED: "A memory block could not be fetched from any replica.",
  REPORT_TOO_LARGE:
    "The report would have too many records or bytes; narrow it with `--run`, `--since` or `--until`.",
  REPOSITORY_FAILED:
    "This folder is not in a git repository, or git could not read its commits or update its notes; the message gives the cause.",
  REPOSITORY_NOTE_UNREADABLE:
    "The file in which Lorica tracks who made a repository's commits cannot be read; if you remove it, every commit there counts as yours.",
  REQUEST_INVALID: "An HTTP request to the overseer or console is malformed.",
  REQUEST_TOO_LARGE: "A request to the overseer or console has too many bytes or records.",
  RESTORE_INCOMPLETE:
    "The backup and its sources lack some memory blocks or their keys; add a source, or use a newer backup.",
  RESULT_WITHHELD: "The tool ran, but the warden withheld its result from the model.",
  REVISION_INVALID:
    "The revision names no commit, or a range that is empty, too long, or cut short by a shallow clone.",
  ROLE_REFUSED: "The caller's role in the fleet does not allow this request.",
  RULE_UNKNOWN: "No learned rule has that id, or several match it; `lorica agent rules` lists them.",
  RUN_ACTIVE: "An agent is still running in that workspace; wait for it, or end it.",
  RUN_AMBIGUOUS: "The id matches several runs; give more of it.",
  RUN_MARK_UNREADABLE:
    "The state that an unfinished run left behind cannot be read, so Lorica cannot clean up after it; the hint says what to check by hand.",
  RUN_UNKNOWN: "The agent has no such run; `lorica log` lists its runs.",
  SANDBOX_LOST: "The launcher was killed during the run, and the sandbox ended with it.",
  SANDBOX_UNAVAILABLE: "The sandbox cannot be set up on this machine; `lorica doctor` says what is missing.",
  SCENE_INVALID: "The scene for a motion plan, or one of its options, is invalid.",
  SCENE_STATE: "The start state for a motion plan is invalid for its scene.",
  SCHEMA_BUDGET: "`maxTokens` is not a whole number, or is too small for a value that matches the schema.",
  SCHEMA_OPTIONS: "An option for compiling a schema is out of range.",
  SCHEMA_OVERRIDDEN:
    "The model was given a token that the schema forbids; put the schema's logits processor last.",
  SCHEMA_UNSUPPORTED:
    "The schema is invalid, or uses something that Lorica cannot enforce; the message says where.",
  SERVER_MALFORMED: "The model server's response cannot be parsed; check the `server` and `url` options.",
  SERVER_REJECTED: "The model server answered with an HTTP error.",
  SERVER_TIMEOUT: "The model server did not answer in time; raise `timeoutMs`.",
  SERVER_UNREACHABLE: "The model server cannot be reached; start it, or check `url`.",
  SIGNATURE_INVALID:
    "A signed memory document was changed after signing, or was signed for or by someone else.",
  SNAPSHOT_MISSING: "The agent or run has no snapshot to compare with or restore.",
  SNAPSHOT_TOO_LARGE:
    "The workspace has too many files or bytes for a snapshot; have git ignore the large ones, hide them with `--deny-path`, or pass `--no-snapshot`.",
  SNAPSHOT_UNREADABLE: "A stored snapshot is damaged or unreadable; remove it to continue without it.",
  SOCIETY_ALTERED: "The society's records, assets or rule packs fail verification.",
  SOCIETY_REFUSED: "The society's rules do not allow this action; the message gives the reason.",
  SOCIETY_UNKNOWN: "There is no such society, or there are several and none was named with `--society`.",
  SVID_UNREADABLE:
    "A SPIFFE certificate (SVID) cannot be read, or does not identify the expected fleet member or overseer.",
  TASK_BUSY: "Another process is working on the same task; add `--fresh` to start it again in parallel.",
  TASK_ERASED:
    "An interrupted task cannot be resumed, because its history was erased; `--fresh` starts over, and may repeat its actions.",
  TENANT_NEEDED: "The PostgreSQL table does not identify a single chain; name a tenant with `--tenant`.",
  TIME_INVALID: "A flag's value is not a date, time or duration, or an expiry is in the past.",
  TOKENIZER_INVALID: "The tokenizer cannot be read, or has no known end token.",
  TOKENIZER_MISMATCH:
    "The token mask allows none of the model's tokens; use the model's own tokenizer and end token.",
  TOKENIZER_UNSUPPORTED:
    "The tokenizer does not define the exact text of each token; use a byte-level BPE or SentencePiece tokenizer.",
  TOKEN_INVALID:
    "A fleet join token is malformed or incomplete; copy it again, or ask an operator for a new one.",
  TOKEN_REFUSED: "A token for sharing memories was not accepted, so nothing was added.",
  TOOLS_DENIED: "The agent has no tools, or the policy would refuse every call to them.",
  TOOLS_INVALID: "A tool definition is malformed, or uses a reserved name.",
  TOO_MANY_REQUESTS: "The overseer's TPM is busy with other quotes; try again in a moment.",
  TPM_ABSENT: "No TPM was found at the configured device or address.",
  TPM_BUSY: "Another process is using the TPM, or its lock cannot be taken; try again.",
  TPM_DENIED:
    "This user may not open the TPM device, or the TPM's owner or endorsement hierarchy has a password.",
  TPM_FAILED: "A TPM command failed, or the TPM has no SHA-256 PCRs.",
  TPM_FOREIGN:
    "The key was sealed by another TPM, or before this one was cleared; run `lorica keys unseal` on the machine that sealed it.",
  TPM_FULL:
    "The TPM has no free memory; end other programs that use it, then run `tpm2_flushcontext --saved-session`.",
  TPM_LOCKED_OUT:
    "The TPM is locked after too many wrong passwords; wait, or run `tpm2_dictionarylockout --clear-lockout`.",
  TPM_TOOLS_MISSING:
    "A program needed to use the TPM is not installed in a system folder; the hint names its package.",
  UPLINK_REFUSED: "A message to the warden is too large, or the warden answered it with an error.",
  URI_INVALID: "The text is not a valid `capsule://` URI.",
  USAGE: "A command's arguments, or a function's options, are wrong; the message says which.",
  VOCABULARY_INVALID: "The vocabulary is malformed, or was not made by `createVocabulary`.",
  WALLET_INVALID: "The file is not a Solana keypair; `solana-keygen new` makes one.",
  WARDEN_ABSENT: "The program is not running under `lorica run`, or its connection to the warden has closed.",
  WORKSPACE_REFUSED:
    "The current folder cannot safely be the workspace, for example because it contains your home folder; run from a project's folder. `diff` and `undo` report it if a run's folder is gone.",
  WRITE_FAILED:
    "A file cannot be written, for example because the disk is full or the path is inside Lorica's own state.",
};

export type ErrorCode = keyof typeof ERROR_CODES;

export function isErrorCode(code: unknown): code is ErrorCode {
  return typeof code === "string" && Object.hasOwn(ERROR_CODES, code);
}
