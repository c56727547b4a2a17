"""The folders in which other coding agents keep their configuration, and what Tenon does with each."""

from typing import NamedTuple


class AgentFolder(NamedTuple):
    """A folder of this name may stand in a project and in the user's home folder."""

    name: str
    documents: bool = False
    """Tenon loads its skills, commands and agents."""
    settings: tuple[str, ...] = ()
    """Its files in the format of Claude Code's settings, the weakest first."""
    trusted_parts: tuple[str, ...] = ()
    """What project trust covers in it. `.` is all of it."""
    user_rules: str = ""
    """The rule file in it that holds for every project."""
    holds_login: bool = False


CLAUDE = AgentFolder(
    ".claude",
    documents=True,
    settings=("settings.json", "settings.local.json"),
    trusted_parts=("settings.json", "settings.local.json", "skills", "agents", "commands", "hooks"),
    holds_login=True,
)
CURSOR = AgentFolder(".cursor")
CODEX = AgentFolder(".codex", user_rules="AGENTS.md", holds_login=True)
GEMINI = AgentFolder(".gemini", user_rules="GEMINI.md", holds_login=True)
AEGISCODE = AgentFolder(".aegiscode", settings=CLAUDE.settings, trusted_parts=(".",), holds_login=True)
FOLDERS = (
    AgentFolder(".agents", documents=True, trusted_parts=(".",), user_rules="AGENTS.md"),
    CLAUDE,
    AgentFolder(".aegis", documents=True, trusted_parts=(".",)),
    AEGISCODE,
    CODEX,
    GEMINI,
    CURSOR,
)
"""Where two hold a document of one name, the earlier wins."""

MCP_FILE = ".mcp.json"
CLAUDE_STATE_FILE = ".claude.json"

CONFIGURATION_NAMES = (*(folder.name for folder in FOLDERS), MCP_FILE)
"""Writing under one of these names could make an agent run something later."""

LOGIN_PATHS = (
    *(folder.name for folder in FOLDERS if folder.holds_login),
    CLAUDE_STATE_FILE,
    ".local/share/opencode/auth.json",
)
"""Where other agents keep their logins, from the user's home folder."""

CLAUDE_AGENTS = {"general-purpose": "general", "Explore": "explorer", "Plan": "planner"}
"""Claude Code's built-in agents, each with ours."""

CLAUDE_PARAMETERS = {
    "runinbackground": "background",
    "dangerouslydisablesandbox": "unsandboxed",
    "subagenttype": "agent",
    "skill": "name",
}
"""Claude Code's names for the arguments of tools, in lower case and without underscores, each with ours."""

CLAUDE_ONLY_TOOLS = """
    Artifact Cd CronCreate CronDelete CronList EndConversation EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree
    ListAgents ListMcpResourcesTool LSP Monitor NotebookRead PowerShell PushNotification ReadMcpResourceTool
    RemoteTrigger ReportFindings ScheduleWakeup SendMessage SendUserFile ShareOnboardingGuide SlashCommand TaskCreate
    TaskGet TaskList TaskUpdate ToolSearch WaitForMcpServers Workflow
""".split()  # noqa: SIM905
"""Claude Code's tools that Tenon does not have."""
