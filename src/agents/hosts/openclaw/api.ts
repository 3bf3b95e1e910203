// The parts of OpenClaw's plugin API that this plugin uses, following the type declarations in OpenClaw's
// package.

export interface TurnContext {
  readonly agentId?: string;
  readonly sessionId?: string;
  readonly sessionKey?: string;
  readonly runId?: string;
  /** This field and the next four are set only for hooks. */
  readonly trigger?: string;
  readonly channel?: string;
  readonly accountId?: string;
  readonly senderId?: string;
  readonly inputProvenance?: { readonly kind: string };
  /** This field and the next three are set only for tools. */
  readonly messageChannel?: string;
  readonly agentAccountId?: string;
  readonly requesterSenderId?: string;
  readonly senderIsOwner?: boolean;
}

export interface ToolCallEvent {
  readonly toolName: string;
  readonly params: Readonly<Record<string, unknown>>;
  readonly toolKind?: string;
  readonly toolCallId?: string;
  /** The paths that a patch would change. */
  readonly derivedPaths?: readonly string[];
}

export interface ToolEndEvent extends ToolCallEvent {
  readonly result?: unknown;
  readonly error?: string;
}

export interface BlockedCall {
  readonly block: true;
  readonly blockReason: string;
}

export interface PromptEvent {
  /** The prompt, which may include earlier turns. */
  readonly prompt: string;
  readonly currentUserMessage?: string;
  readonly messages: readonly unknown[];
}

export interface TurnEndEvent {
  /** The whole conversation. */
  readonly messages: readonly unknown[];
  readonly success: boolean;
}

interface Hooks {
  before_tool_call(event: ToolCallEvent, context: TurnContext): Promise<BlockedCall | undefined>;
  after_tool_call(event: ToolEndEvent, context: TurnContext): Promise<void>;
  before_prompt_build(
    event: PromptEvent,
    context: TurnContext,
  ): Promise<{ prependContext: string } | undefined>;
  agent_end(event: TurnEndEvent, context: TurnContext): Promise<void>;
}

export interface PluginTool {
  readonly name: string;
  readonly label: string;
  readonly description: string;
  readonly parameters: object;
  readonly catalogMode: "direct-only";
  execute(
    callId: string,
    params: Readonly<Record<string, unknown>>,
  ): Promise<{ content: { type: "text"; text: string }[]; details: object }>;
}

export interface PluginApi {
  readonly config: unknown;
  readonly pluginConfig?: Readonly<Record<string, unknown>>;
  readonly logger: { warn(message: string): void };
  /** Must not be used while the plugin is being registered. */
  readonly runtime: {
    readonly agent: { resolveAgentWorkspaceDir(config: unknown, agentId: string): string };
  };
  on<Name extends keyof Hooks>(
    name: Name,
    handler: Hooks[Name],
    options?: { priority?: number; timeoutMs?: number },
  ): void;
  registerTool(factory: (context: TurnContext) => PluginTool[], options: { names: string[] }): void;
  registerMemoryCapability(capability: {
    promptBuilder(params: { availableTools: ReadonlySet<string> }): string[];
  }): void;
}
