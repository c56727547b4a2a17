"""What is written to the user's config file: aliases, models, the default, and the first commented copy."""

import re
from pathlib import Path
from typing import Any

import msgspec

from tenon.core.errors import UsageError
from tenon.core.text import did_you_mean
from tenon.engine import Session
from tenon.features.models import listing
from tenon.features.models.arguments import KEY_ADVICE, AddModel
from tenon.features.models.last_prompt import LastPrompt
from tenon.providers import catalog
from tenon.providers.credentials import save_key, saved_keys
from tenon.providers.endpoint import expand
from tenon.providers.names import resolve
from tenon.providers.settings import ModelConfig, ModelSettings

_RESERVED = ("list", "add", "remove", "default", "local")


def given_as_flags(session: Session) -> dict[str, Any]:
    """`tenon COMMAND` takes Tenon's own flags out of the arguments, and makes them settings."""
    settings = session.config.read(ModelSettings)
    keys = ("base_url", "api_mode", "dialect", "context_window")
    return {key: getattr(settings, key) for key in keys if session.config.source(key) == "flag"}


def add(session: Session, args: AddModel) -> str:
    """An alias for a model; or, given a URL, a model of the user's own, whose id at that server is MODEL."""
    given = {key: value for key, value in msgspec.structs.asdict(args).items() if value is not None}
    name = given.pop("name")
    target = given.pop("model", None)
    if session.db.secrets.find(f"{name} {target or ''}", wary=True):
        raise UsageError(f"nothing was saved. {KEY_ADVICE}")
    if name in _RESERVED or not re.fullmatch(r"\w[\w./:@+-]*", name):
        raise UsageError(f"{name!r} cannot name a model; use one word that is none of {', '.join(_RESERVED)}")
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", given.get("key_env", "KEY")):
        raise UsageError("--key-env takes the name of a variable, such as MY_API_KEY, and never the key itself")
    fields = given_as_flags(session) | given
    if target and "base_url" in fields:
        fields["id"], target = target, None
    if not (target or fields):
        raise UsageError(f"say what {name} is: `/model add {name} PROVIDER/NAME`, or add --base-url URL")
    _save(session, name, target, fields)
    return f"Saved {listing.describe(session, name).label}. Use it with `/model {name}`, or `@{name}` for one prompt."


def _save(session: Session, name: str, target: str | None, fields: dict[str, Any]) -> None:
    """Nothing is written unless the name then leads to a model."""
    now = session.config.read(ModelSettings)
    aliases = {key: value for key, value in (now.aliases | {name: target}).items() if value}
    owner = expand(name, ModelSettings(aliases=aliases))
    before = msgspec.to_builtins(now.models.get(owner, ModelConfig()))
    try:
        config = msgspec.convert(before | fields, ModelConfig, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`")
        raise UsageError(f"--{key.replace('_', '-')}: {fields.get(key)!r} is not valid: {cause}") from None
    trial = ModelSettings(aliases=aliases, models=now.models | ({owner: config} if fields else {}))
    if not (catalog.is_embedded(name, trial) or owner.partition("/")[0] in session.registry.providers):
        resolve(name, trial, session.home)
    if target or name in now.aliases:
        session.config.save(["aliases", name], target)
    for key in fields:
        session.config.save(["models", owner, key], getattr(config, key))
    session.host.reconnect()


def remove(session: Session, name: str) -> str:
    config = session.config
    settings = session.config.read(ModelSettings)
    own = config.files[0].read(ModelSettings)
    if name not in own.aliases and name not in own.models:
        if name in settings.aliases or name in settings.models:
            raise UsageError(f"{name} is set in {config.files[-1].path}; remove it there")
        hint = did_you_mean(name, [*own.aliases, *own.models])
        raise UsageError(f"no alias or model is saved as {name!r}.{hint} `tenon connect NAME --remove` removes a key.")
    users = [alias for alias, target in own.aliases.items() if target == name and "/" not in name]
    if users:
        raise UsageError(f"the alias {users[0]} leads to {name}; remove that first")
    target = own.aliases.get(name) or (name if "/" in name and not own.models[name].base_url else None)
    config.save(["aliases" if name in own.aliases else "models", name], None)
    if target is None and name in saved_keys(session.home):
        save_key(session.home, name, None)
    if session.model_name == name:
        session.model_name = target
    session.host.reconnect()
    if own.model != name or target == name:
        return f"Removed {name}."
    config.save(["model"], target)
    return f"Removed {name}. " + (f"The default is now {target}." if target else "There is now no default model.")


def switch(session: Session, name: str) -> None:
    """A name that cannot be used changes nothing. The user's choice also turns the router off."""
    session.host.model(name)
    session.model_name = name
    session.config.set("router", False)
    turn = session.state(LastPrompt).turn
    if turn:
        turn.model_name = None
    session.refresh()


def make_default(session: Session, name: str) -> str:
    config = session.config
    config.save(["model"], name)
    source = config.source("model")
    if source not in (config.files[0].path, "flag"):
        stronger = "TENON_MODEL" if source == "environment" else source
        session.notify(f"{stronger} also sets the model, and wins at the next start", "warning")
    return f"The default model is {listing.describe(session, name).label}."


async def write_config(session: Session, file: str) -> str:
    template = Path(__file__).with_name("config.toml").read_text(encoding="utf-8")
    if file == "-":
        return template.rstrip()
    if file:
        path = session.root / Path(file).expanduser()
    else:
        path = session.config.files[0].path
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as new:
            new.write(template)
    except FileExistsError:
        return f"{path} exists, and is left as it is. `tenon setup -` prints the commented version."
    return f"Wrote {path}. Next, `tenon connect` adds a key and picks a model."
