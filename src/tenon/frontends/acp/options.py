"""What an editor offers to choose from: the mode and the model."""

from acp import schema

from tenon.engine import Session
from tenon.policy.settings import MODES
from tenon.providers import catalog
from tenon.providers.settings import ModelSettings

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


def modes(session: Session) -> schema.SessionModeState:
    """For editors that do not know config options."""
    offered = [schema.SessionMode(id=mode, name=mode) for mode in _allowed_modes(session)]
    return schema.SessionModeState(current_mode_id=session.gate.mode, available_modes=offered)


def config_options(session: Session) -> list[Option]:
    """Each one's id is the command that sets it."""
    options: list[Option] = [_select("mode", session.gate.mode, _allowed_modes(session))]
    ready = catalog.connected(session.config.read(ModelSettings), session.home)
    current = session.model_name or ""
    if current or ready:
        options.append(_select("model", current, list(dict.fromkeys([current, *ready]))))
    return options


def _allowed_modes(session: Session) -> list[str]:
    return [mode for mode in MODES if mode not in session.gate.settings.disable_modes]


def _select(id: str, current: str, values: list[str]) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=value, name=value or "none") for value in values]
    return schema.SessionConfigOptionSelect(
        type="select", id=id, name=id.capitalize(), category=id, current_value=current, options=options
    )
