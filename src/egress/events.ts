/** A lookup, or a connection out of the sandbox or into it, and what became of it. */
export interface NetworkEvent {
  readonly op: "lookup" | "connect" | "accept" | "request" | "traffic";
  readonly host: string;
  readonly port?: number;
  readonly pid?: number;
  /** Where the name led. */
  readonly address?: string;
  /** Why Lorica said no. */
  readonly refused?: string;
  /** What `--allow-host` would have to name. */
  readonly needs?: string;
  /** Set if the refused host is a package registry and the run lacked `files.caches`. */
  readonly registry?: true;
  /** What went wrong that was not Lorica's decision. */
  readonly error?: string;
  /** For a request through a credential route: its name, the method and path, and the upstream's status. */
  readonly route?: string;
  readonly request?: string;
  readonly status?: number;
  /** For the traffic of a connection that has ended, in bytes. */
  readonly sent?: number;
  readonly received?: number;
}

export interface NetworkRecord {
  add(event: NetworkEvent): void;
  /** Pending while the record is behind, or lacks a call that the sandbox has already made. Whatever would add to it waits. */
  room(): Promise<void>;
}
