"""Optional dependencies."""

from importlib.util import find_spec

from tenon.core.errors import UsageError


def installed(*modules: str) -> bool:
    return all(find_spec(module) is not None for module in modules)


def require(extra: str, *modules: str) -> None:
    """Refuse, with the exact command to run, unless these modules of `extra` are installed."""
    if not installed(*modules):
        raise UsageError(f"this needs Tenon's `{extra}` extra. Install it with: {install_command(extra)}")


def install_command(extra: str) -> str:
    """The command that adds the extra's own packages to the environment that Tenon runs in."""
    import shlex
    import sys
    from importlib.metadata import distributions
    from pathlib import Path

    requirements = [line for found in distributions(name="tenon-agent") for line in found.requires or []]
    packages = [line.partition(";")[0].strip() for line in requirements if line.endswith(f"extra == '{extra}'")]
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return shlex.join(["pipx", "inject", "tenon-agent", *packages])
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])
