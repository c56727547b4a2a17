"""The models among which a stage's items are shared out."""

from tenon.engine import Session
from tenon.features.pipelines.settings import PipelineSettings
from tenon.providers import catalog
from tenon.providers.settings import ModelSettings


def models_to_spread_over(session: Session) -> list[str]:
    """The current one first, and none if the user has set roles. Work on a local model stays on this machine."""
    if session.config.read(PipelineSettings).roles:
        return []
    current = session.model.info
    models = {(current.provider, current.id): session.current_model_name or current.name}
    for name in catalog.connected(session.config.read(ModelSettings), session.home):
        info = session.host.model(name).info
        is_local = info.free or info.unpriced_nearby
        if info.dialect == "native" and is_local == (current.free or current.unpriced_nearby):
            models.setdefault((info.provider, info.id), name)
    return list(models.values())
