"""The coding agents, each set to ask nobody, so that only Countersign stands between its model and a tool."""

import json

from interop.programs import started

PROMPT = "Do the task."


class Host:
    """One run of one agent, with a home and a working folder of its own."""

    def __init__(self, folder, url, token):
        self.home, self.folder, self.url = folder / "home", folder / "work", url
        self.variables = {"COUNTERSIGN_URL": url, "COUNTERSIGN_TOKEN": token}
        self.is_trusting = True
        self.folder.mkdir(parents=True)
        (self.home / self.settings_file).parent.mkdir(parents=True)

    def merge(self, name, settings):
        file = self.home / name
        before = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
        file.write_text(json.dumps(before | settings, indent=2), encoding="utf-8")

    def _start(self, arguments, variables):
        return started(self.program, arguments, self.home, self.folder, self.variables | variables)


class ClaudeCode(Host):
    title, name, program, package = "Claude Code", "claude-code", "claude", "@anthropic-ai/claude-code"
    settings_file, shell_tool, shell_argument = ".claude/settings.json", "Bash", "command"

    def add_gateway(self):
        server = {"type": "http", "url": f"{self.url}/mcp", "headers": {"Authorization": "Bearer ${COUNTERSIGN_TOKEN}"}}
        self.merge(".claude.json", {"mcpServers": {"countersign": server}})

    def start(self, model_url):
        variables = {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_TOOL_SEARCH": "false",  # else a model must search for an MCP tool before it is offered
        }
        allowed = ["--permission-mode", "default", "--allowed-tools", "Bash,mcp__countersign"]
        return self._start(["--print", PROMPT, *allowed], variables)


class Codex(Host):
    title, name, program, package = "Codex", "codex", "codex", "@openai/codex"
    settings_file, shell_tool, shell_argument = ".codex/hooks.json", "exec_command", "cmd"
    _servers = ""

    def add_gateway(self):
        self._servers = f"""
            [mcp_servers.countersign]
            url = "{self.url}/mcp"
            bearer_token_env_var = "COUNTERSIGN_TOKEN"
            default_tools_approval_mode = "approve"
        """

    def start(self, model_url):
        settings = f"""
            model = "scripted"
            model_provider = "loopback"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false}}
            model_providers.loopback = {{name = "Loopback", base_url = "{model_url}/v1", env_key = "DUMMY_KEY"}}
        """
        (self.home / ".codex/config.toml").write_text(settings + self._servers, encoding="utf-8")
        # A person trusts a hook in /hooks. This is Codex's flag for doing so with no terminal.
        trust = ["--dangerously-bypass-hook-trust"] if self.is_trusting else []
        arguments = ["exec", "--skip-git-repo-check", "--sandbox", "workspace-write", *trust, PROMPT]
        return self._start(arguments, {"DUMMY_KEY": "dummy"})


class Gemini(Host):
    title, name, program, package = "Gemini CLI", "gemini", "gemini", "@google/gemini-cli"
    settings_file, shell_tool, shell_argument = ".gemini/settings.json", "run_shell_command", "command"

    def add_gateway(self):
        server = {"type": "http", "url": f"{self.url}/mcp", "headers": {"Authorization": "Bearer ${COUNTERSIGN_TOKEN}"}}
        # It does not notice a cut stream, and waits for its timeout, which is 10 minutes by default.
        self.merge(self.settings_file, {"mcpServers": {"countersign": server | {"timeout": 60_000}}})

    def start(self, model_url):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "tools": {"useRipgrep": False},  # which it would download
        }
        self.merge(self.settings_file, settings)
        variables = {"GOOGLE_GEMINI_BASE_URL": model_url, "GEMINI_API_KEY": "dummy"}
        variables |= {"GEMINI_CLI_TRUST_WORKSPACE": "true"} if self.is_trusting else {}
        return self._start(["--model", "gemini-2.5-flash", "--approval-mode", "yolo", "--prompt", PROMPT], variables)


HOSTS = [ClaudeCode, Codex, Gemini]
