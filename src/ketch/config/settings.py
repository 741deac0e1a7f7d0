"""Every setting: its type, default and meaning. The JSON Schema is generated from this."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

PermissionMode = Literal["default", "acceptEdits", "plan", "auto", "bypassPermissions", "deny"]
NARROWEST_FIRST: tuple[PermissionMode, ...] = (
    *("deny", "plan", "default"),
    *("acceptEdits", "auto", "bypassPermissions"),
)
# In these nothing is changed.
READING_MODES = NARROWEST_FIRST[:2]
ProviderType = Literal["anthropic", "openai", "openai-responses", "gemini", "bedrock", "ollama"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
ThinkingMode = Literal["auto", "adaptive", "enabled", "disabled", ""]
Behavior = Literal["allow", "ask", "deny"]
OutputStyle = Literal["normal", "concise", "verbose", "markdown"]
CavemanMode = Literal["off", "lite", "full", "ultra", ""]
TeammateMode = Literal["auto", "in-process", "subprocess", "tmux", "iterm2", "fleet"]
HookProfile = Literal["minimal", "standard", "strict"]
HookEvent = Literal[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "PostCompact",
    "SessionStart",
    "SessionEnd",
    "Stop",
    "UserPromptSubmit",
    "SubagentStart",
    "SubagentStop",
    "TaskCreated",
    "TaskCompleted",
    "WorktreeCreate",
    "WorktreeRemove",
    "ConfigChange",
    "CwdChanged",
    "FileChanged",
    "Notification",
]
Count = Annotated[int, Meta(ge=1, le=2**53)]
Amount = Annotated[float, Meta(gt=0, le=1e9)]
Price = Annotated[float, Meta(ge=0, le=1e9)]
Name = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
ToolGlob = Annotated[str, Meta(pattern=r"^[\w*-]+$", examples=["Bash"])]
ShortRule = Annotated[str, Meta(pattern=r"^[\w*-]+(\([^\x00]+\))?$", examples=["Bash(git *)"])]


def _doc(description: str) -> Meta:
    return Meta(description=description)


class Section(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A group of settings with camelCase keys."""


class ProviderSettings(Section, frozen=True):
    type: Annotated[ProviderType | None, _doc("The wire format. Default: the preset's.")] = None
    api_base: Annotated[Name | None, _doc("The server's base URL.")] = None
    api_key: Annotated[str | None, _doc('The key, or "$VAR" to read the environment.')] = None
    api_key_command: Annotated[Name | None, _doc("A shell command that prints the key.")] = None
    account: Annotated[Name | None, _doc("The stored account whose key is used.")] = None
    region: Annotated[
        Annotated[str, Meta(pattern=r"^[a-z0-9-]+$", examples=["us-east-1"])] | None,
        _doc("The AWS region, for Bedrock."),
    ] = None


class ModelSettings(Section, frozen=True):
    context_window: Annotated[Count | None, _doc("Tokens that fit in one request.")] = None
    output_limit: Annotated[Count | None, _doc("The most tokens that it can write.")] = None
    input_price: Annotated[Price | None, _doc("Dollars per million input tokens.")] = None
    output_price: Annotated[Price | None, _doc("Dollars per million output tokens.")] = None
    cache_read_price: Annotated[Price | None, _doc("Dollars per million cached tokens.")] = None
    cache_write_price: Annotated[Price | None, _doc("Dollars per million tokens cached.")] = None
    lean: Annotated[bool | None, _doc("Use the profile for small models.")] = None
    images: Annotated[bool | None, _doc("Whether it can be sent images.")] = None
    efforts: Annotated[list[Effort] | None, _doc("The effort levels that it accepts.")] = None


class PermissionRule(Section, frozen=True):
    tool: Annotated[ToolGlob, _doc("A tool's name, in which * stands for any text.")]
    behavior: Behavior
    pattern: Annotated[Name | None, _doc("A command or a path. Default: every call.")] = None
    sandbox: Annotated[bool, _doc("With false, what it allows runs outside the sandbox.")] = True


class Permissions(Section, frozen=True):
    allow: list[ShortRule] = []
    ask: list[ShortRule] = []
    deny: list[ShortRule] = []


class HookCommand(Section, frozen=True):
    command: Name
    type: Literal["command"] = "command"
    timeout: Annotated[Amount, _doc("Seconds until it is stopped.")] = 60
    is_async: Annotated[bool, _doc("Do not wait for it.")] = msgspec.field(
        default=False, name="async"
    )
    profile: Annotated[HookProfile | None, _doc("The lowest hookProfile that runs it.")] = None


class HookGroup(Section, frozen=True):
    hooks: list[HookCommand]
    matcher: Annotated[str, _doc("A regex for the tool's name; for FileChanged, paths.")] = ""
    profile: Annotated[HookProfile | None, _doc("The profile of each of its hooks.")] = None


class Snippet(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$", examples=["errw"])]
    template: Annotated[str, _doc("The code, with {{.param}} for each parameter.")]
    params: list[Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$", examples=["msg"])]] = []
    lang: Annotated[
        str,
        Meta(pattern=r"^\.?[A-Za-z0-9_+-]*$", examples=["go"]),
        _doc("One file extension, such as go or py. Default: every file."),
    ] = ""


class Snippets(Section, frozen=True):
    enabled: bool = False
    snippets: list[Snippet] = []


class Sensor(Section, frozen=True):
    name: Name
    command: Annotated[Name, _doc("A shell command. {file} stands for the edited file.")]
    match: Annotated[str | list[str], _doc("Globs of the files it is about. Default: all.")] = ""
    on: Annotated[Literal["edit", "stop"], _doc("After each edit, or as a turn ends.")] = "edit"
    timeout: Annotated[Amount, _doc("Seconds until it is stopped.")] = 600
    sandbox: Annotated[bool, _doc("With false, it runs outside the sandbox.")] = True


class McpOAuth(Section, frozen=True):
    client_id: Annotated[Name | None, _doc("For a server that registers no clients.")] = None
    client_secret: Name | None = None
    callback_port: Annotated[int, Meta(ge=0, le=65_535), _doc("Default: a free one.")] = 0
    scopes: Annotated[str, _doc("Parted by spaces. Default: what the server asks for.")] = ""


class McpServer(Section, frozen=True):
    type: Annotated[
        Literal["stdio", "http", "streamable-http", "sse"] | None,
        _doc("Default: stdio with a command, and http with a url."),
    ] = None
    command: Name | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: Annotated[Name | None, _doc("Default: the project.")] = None
    url: Name | None = None
    headers: dict[str, str] = {}
    oauth: McpOAuth | None = None
    timeout: Annotated[Amount, _doc("Seconds that one call may take.")] = 300
    disabled: bool = False


class LspServer(Section, frozen=True):
    command: Name
    args: list[str] = []
    extensions: Annotated[list[Name], _doc('The files that it serves, as in [".py"].')] = []
    env: dict[str, str] = {}
    initialization_options: Annotated[Any, _doc("Given to it as it starts.")] = None
    settings: Annotated[dict[str, Any], _doc("Its configuration, for when it asks.")] = {}
    disabled: Annotated[bool, _doc("With true, no server gets those files.")] = False


class WebSearch(Section, frozen=True):
    provider: Literal["duckduckgo", "searxng", "brave", "tavily"] = "duckduckgo"
    url: Annotated[Name | None, _doc("The provider's address. SearXNG needs one.")] = None
    api_key: Annotated[str | None, _doc('The key, or "$VAR" to read the environment.')] = None


class AdvisorSettings(Section, frozen=True):
    model: Annotated[Name | None, _doc("Default: its agent's.")] = None
    subagent_type: Annotated[Name, _doc("The agent that advises.")] = "advisor-sr"
    max_uses: Annotated[
        int, Meta(ge=0, le=1_000_000), _doc("Consultations in a session. 0 is no limit.")
    ] = 0


class WorktreeSettings(Section, frozen=True):
    copy: Annotated[list[Name], _doc("Ignored files to copy in, as globs, such as .env.")] = []
    setup: Annotated[str | list[str], _doc("Shell commands that make it ready.")] = ""
    sandbox: Annotated[bool, _doc("With false, setup runs outside the sandbox.")] = True


class FleetTls(Section, frozen=True):
    ca_file: Annotated[Name | None, _doc("Roots to trust. Default: the system's.")] = None
    cert_file: Annotated[Name | None, _doc("This client's certificate, for mutual TLS.")] = None
    key_file: Annotated[Name | None, _doc("That certificate's private key.")] = None
    server_name: Annotated[Name | None, _doc("Default: the host in the address.")] = None


class FleetSettings(Section, frozen=True):
    address: Annotated[Name | None, _doc("The Temporal server, as host:port.")] = None
    namespace: Name = "default"
    queue: Annotated[Name, _doc("Workers take the jobs of one queue.")] = "ketch"
    api_key: Annotated[str | None, _doc('The key, or "$VAR" to read the environment.')] = None
    tls: Annotated[bool | FleetTls | None, _doc("Default: on if there is an apiKey.")] = None
    remote: Annotated[Name | None, _doc("The git remote that code travels through.")] = None


class Settings(Section, frozen=True):
    agent: Annotated[Name | None, _doc("The agent that leads a new session.")] = None
    model: Annotated[Name | None, _doc("A tier, a model id, provider/model, or local.")] = None
    small_model: Annotated[Name | None, _doc("For side work. Default: haiku.")] = None
    fallback_models: Annotated[list[Name], _doc("Take over in turn when a model is down.")] = []
    model_aliases: Annotated[dict[str, Name], _doc("Your names for models, and tiers.")] = {}
    thinking_mode: Annotated[ThinkingMode, _doc("Whether the model thinks.")] = "auto"
    budget_tokens: Annotated[
        int, Meta(ge=0, le=10_000_000), _doc("Tokens to think in, when thinkingMode is enabled.")
    ] = 0
    effort_level: Annotated[Effort | None, _doc("How hard it works. Default: its own.")] = None
    api_base_url: Annotated[Name | None, _doc("The base URL for Anthropic's API.")] = None
    providers: Annotated[dict[str, ProviderSettings], _doc("Model servers, by name.")] = {}
    model_routing: Annotated[dict[str, str], _doc("Model id globs, mapped to providers.")] = {}
    models: Annotated[dict[str, ModelSettings], _doc("Limits and prices, by model id.")] = {}
    max_output_tokens: Annotated[
        Count | None, _doc("Tokens per reply. Default: 8,192 plus room for thinking.")
    ] = None
    max_retries: Annotated[int, Meta(ge=0, le=100), _doc("Retries of a failed request.")] = 8
    stream_idle_timeout: Annotated[Amount, _doc("Seconds without content before a retry.")] = 300
    max_turns: Annotated[Count | None, _doc("Model calls allowed for one prompt.")] = None
    max_budget: Annotated[Price | None, _doc("Dollars that one run may spend, if above 0.")] = None
    cost_confirm_threshold: Annotated[Price, _doc("Ask after each this many dollars, if set.")] = 0
    permission_mode: Annotated[PermissionMode, _doc("What runs without asking.")] = "default"
    allow_paths: Annotated[list[Name], _doc("Folders that count as part of the project.")] = []
    deny_tools: Annotated[list[Name], _doc("Tools that never run.")] = []
    deny_paths: Annotated[list[Name], _doc("Files and folders that are hidden, as globs.")] = []
    permissions: Annotated[Permissions, _doc("Rules such as Bash(git *).")] = msgspec.field(
        default_factory=Permissions
    )
    permission_rules: Annotated[list[PermissionRule], _doc("Rules; the first match wins.")] = []
    sandbox: Annotated[
        Literal["auto", "on", "off"], _doc("Confine commands: those nobody approved, all, or none.")
    ] = "auto"
    sandbox_network: Annotated[bool, _doc("Let confined commands use the network.")] = False
    checkpoints: Annotated[bool, _doc("Record file changes, so that they can be undone.")] = True
    hooks: Annotated[dict[HookEvent, list[HookGroup]], _doc("Commands to run on events.")] = {}
    hook_profile: Annotated[HookProfile, _doc("Run the hooks of this profile and below.")] = (
        "standard"
    )
    sensors: Annotated[list[Sensor], _doc("Formatters, linters and checks.")] = []
    sensor_retries: Annotated[
        int, Meta(ge=0, le=1000), _doc("How often a failing check sends the agent back.")
    ] = 3
    mcp_servers: Annotated[dict[str, McpServer], _doc("MCP servers, by name.")] = {}
    lsp_servers: Annotated[dict[str, LspServer], _doc("Language servers, by name.")] = {}
    web_search: Annotated[WebSearch, _doc("Where WebSearch looks.")] = msgspec.field(
        default_factory=WebSearch
    )
    advisor: Annotated[AdvisorSettings | None, _doc("A stronger model to consult.")] = None
    max_agents: Annotated[int, Meta(ge=1, le=1000), _doc("Agents that may work at once.")] = 16
    teammate_mode: Annotated[TeammateMode, _doc("Where teammates run.")] = "auto"
    agent_timeout: Annotated[
        Amount, _doc("Seconds without a heartbeat until a worker counts as dead.")
    ] = 60
    worktree: Annotated[WorktreeSettings, _doc("What an agent's worktree needs.")] = msgspec.field(
        default_factory=WorktreeSettings
    )
    eager_inbox_delivery: Annotated[
        bool, _doc("Type mail into another vendor's screen while it is still working.")
    ] = False
    fleet: Annotated[FleetSettings, _doc("Many machines, through Temporal.")] = msgspec.field(
        default_factory=FleetSettings
    )
    on_hangup: Annotated[
        Literal["exit", "detach"], _doc("What a session does when its terminal goes away.")
    ] = "exit"
    auto_memory_extract: Annotated[bool, _doc("Learn memories and instincts unasked.")] = True
    memory_selection: Annotated[
        Literal["ai", "keyword", "none"], _doc("How Recall picks five of its 20 candidates.")
    ] = "ai"
    shell_init: Annotated[str, _doc("Shell code that runs before the first command.")] = ""
    background_after: Annotated[
        Amount, _doc("Seconds until a command without a timeout moves to the background.")
    ] = 120
    max_spill_bytes: Annotated[Count, _doc("Bytes stored of one command's output.")] = 100_000_000
    session_persist: Annotated[bool, _doc("Store sessions, so that they can be resumed.")] = True
    retention_days: Annotated[Count, _doc("Days to keep outputs and checkpoints.")] = 30
    output_filter: Annotated[bool, _doc("Strip noise from commands' output.")] = True
    short_rereads: Annotated[bool, _doc("Answer a repeated Read with a pointer or a diff.")] = True
    code_filter_level: Annotated[
        Literal["none", "minimal", "aggressive"],
        _doc("Thin source files over 500 lines: no comments, or signatures only."),
    ] = "none"
    clear_results: Annotated[bool, _doc("Clear old tool results when that pays.")] = True
    compact_mode: Annotated[
        Literal["auto", "strategic", "manual"], _doc("When the conversation is summarised.")
    ] = "auto"
    auto_compact: Annotated[bool, _doc("With false, compactMode is manual.")] = True
    compact_keep_n: Annotated[
        int, Meta(ge=0, le=10_000), _doc("Recent messages that a summary leaves as they are.")
    ] = 10
    output_style: Annotated[OutputStyle, _doc("How the model writes its replies.")] = "normal"
    caveman_mode: Annotated[CavemanMode, _doc("Clip the model's prose, to save tokens.")] = "off"
    snippets: Annotated[Snippets, _doc("Templates that ~name(args) expands to.")] = msgspec.field(
        default_factory=Snippets
    )
    theme: Annotated[Name, _doc("The terminal UI's colours.")] = "dark"
    vim_mode: Annotated[bool, _doc("Edit the prompt with vim's keys.")] = False
    notifications: Annotated[
        Literal["bell", "desktop", "off"], _doc("How ketch calls you when it finishes or asks.")
    ] = "bell"

    def __post_init__(self) -> None:
        if self.max_budget == 0:
            msgspec.structs.force_setattr(self, "max_budget", None)


def json_schema() -> dict[str, Any]:
    (_,), definitions = msgspec.json.schema_components([Settings], ref_template="#/$defs/{name}")
    root = definitions.pop("Settings")
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **root, "title": "ketch settings", "$defs": definitions}
