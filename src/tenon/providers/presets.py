"""The services that Tenon knows by name. What differs between two that share a wire format is data, and is here."""

from typing import Literal

from msgspec import Struct

from tenon.providers.settings import ApiMode


class Preset(Struct, frozen=True):
    label: str
    api_mode: ApiMode
    base_url: str
    url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    keys_page: str = ""
    """Where a user makes a key. A service that has one refuses requests without a key."""
    model: str = ""
    """A good model for coding, offered when this service's key is found."""
    start: str = ""
    """How to start it, if it is a server on the user's own machine."""
    routes: dict[str, tuple[ApiMode, str]] = {}
    """Models that the service offers in another format, by the start of their id: the format and its URL."""
    headers: dict[str, str] = {}
    session_header: str = ""
    session_field: str = ""
    effort_style: Literal["openai", "openrouter", "deepseek"] = "openai"
    reasoning_content: Literal["echo", "always", "never"] = "echo"
    """Whether earlier replies carry `reasoning_content`: if the server sent it, even when empty, or not at all."""
    marks_cache: tuple[str, ...] = ()
    """The starts of the ids of models that cache only when a Chat Completions request asks."""
    key_check: str = ""
    """A path that refuses a bad key, where the list of models is public."""
    window_path: str = ""
    """A path, from the server's root, that tells the context window being served."""
    models_url: str = ""
    """The list of models, where it is not beside the base URL."""


def _opencode(label: str, root: str, model: str) -> Preset:
    return Preset(
        label,
        "chat",
        f"{root}/openai/v1",
        key_variables=("OPENCODE_API_KEY",),
        keys_page="https://opencode.ai/auth",
        model=model,
        routes={"claude-": ("anthropic", f"{root}/anthropic"), "gpt-5": ("responses", f"{root}/openai/v1")},
        session_header="x-opencode-session",
        models_url=f"{root}/v1/models",
    )


PRESETS: dict[str, Preset] = {
    "anthropic": Preset(
        "Anthropic",
        "anthropic",
        "https://api.anthropic.com",
        url_variables=("ANTHROPIC_BASE_URL",),
        key_variables=("ANTHROPIC_API_KEY",),
        keys_page="https://platform.claude.com/settings/keys",
        model="claude-sonnet-4-6",
    ),
    "openai": Preset(
        "OpenAI",
        "responses",
        "https://api.openai.com/v1",
        url_variables=("OPENAI_BASE_URL",),
        key_variables=("OPENAI_API_KEY",),
        keys_page="https://platform.openai.com/api-keys",
        model="gpt-5.4",
        session_field="prompt_cache_key",
    ),
    "google": Preset(
        "Google Gemini",
        "gemini",
        "https://generativelanguage.googleapis.com",
        url_variables=("GOOGLE_GEMINI_BASE_URL",),
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        keys_page="https://aistudio.google.com/apikey",
        model="gemini-3.1-pro-preview",
    ),
    "bedrock": Preset(
        "Amazon Bedrock",
        "bedrock",
        "",  # it depends on the region
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        model="global.anthropic.claude-sonnet-4-6",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "chat",
        "https://openrouter.ai/api/v1",
        url_variables=("OPENROUTER_BASE_URL",),
        key_variables=("OPENROUTER_API_KEY",),
        keys_page="https://openrouter.ai/keys",
        model="anthropic/claude-sonnet-4.6",
        headers={"x-openrouter-title": "Tenon"},
        session_field="session_id",
        effort_style="openrouter",
        marks_cache=("anthropic/",),
        key_check="/key",
    ),
    "deepseek": Preset(
        "DeepSeek",
        "chat",
        "https://api.deepseek.com",
        url_variables=("DEEPSEEK_BASE_URL",),
        key_variables=("DEEPSEEK_API_KEY",),
        keys_page="https://platform.deepseek.com/api_keys",
        model="deepseek-flash",
        effort_style="deepseek",
        reasoning_content="always",
    ),
    "groq": Preset(
        "Groq",
        "chat",
        "https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        keys_page="https://console.groq.com/keys",
        model="openai/gpt-oss-120b",
        reasoning_content="never",
    ),
    "opencode": _opencode("OpenCode Console", "https://opencode.ai/inference", "claude-sonnet-4-6"),
    "opencode-go": _opencode("OpenCode Go", "https://opencode.ai/inference/go", ""),
    "ollama": Preset(
        "Ollama",
        "ollama",
        "http://127.0.0.1:11434",
        url_variables=("OLLAMA_BASE_URL", "OLLAMA_HOST"),
        key_variables=("OLLAMA_API_KEY",),
        start="ollama serve",
    ),
    "lmstudio": Preset(
        "LM Studio",
        "chat",
        "http://127.0.0.1:1234/v1",
        url_variables=("LMSTUDIO_BASE_URL",),
        key_variables=("LMSTUDIO_API_KEY",),
        start="lms server start",
        window_path="/api/v0/models",
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "chat",
        "http://127.0.0.1:8080/v1",
        url_variables=("LLAMACPP_BASE_URL",),
        key_variables=("LLAMA_API_KEY",),
        start="llama-server -m MODEL.gguf --jinja",
        window_path="/props",
    ),
    "vllm": Preset(
        "vLLM",
        "chat",
        "http://127.0.0.1:8000/v1",
        url_variables=("VLLM_BASE_URL",),
        key_variables=("VLLM_API_KEY",),
        start="vllm serve MODEL --enable-auto-tool-choice --tool-call-parser PARSER",
        window_path="/v1/models",
    ),
}

_HOME_OF: dict[ApiMode, str] = {"chat": "openai", "responses": "openai", "gemini": "google"}


def custom(api_mode: ApiMode) -> Preset:
    """Any other server. Its key, if it needs one, is in the format's usual variable."""
    return Preset("", api_mode, "", key_variables=PRESETS[_HOME_OF.get(api_mode, api_mode)].key_variables)
