"""Finds what is wrong with a choice of model before anything is sent."""

from collections.abc import Callable, Mapping

from kavach.ai import providers
from kavach.ai.messages import Attachment, Request, user
from kavach.ai.settings import BadSetting, Settings, lineup
from kavach.interp.values import Record


def model_text_problem(text: str) -> str | None:
    """What is wrong with the text after `--model`, a provider that is not available included."""
    return _problem(lambda: providers.require(lineup(None, text)[0].provider))


def defaults_problem(defaults: Mapping[str, str]) -> str | None:
    """What is wrong with the `[ai]` section."""
    return _problem(lambda: lineup(None, None, defaults))


def model_problem(model: Record, override: str | None = None) -> str | None:
    """What is wrong with a `Model` or one of its fallbacks, once `--model` has had its say."""
    return _problem(lambda: verify(lineup(model, override)))


def verify(models: list[Settings], attachments: tuple[Attachment, ...] = ()) -> None:
    """Raises `BadSetting` for a setting that its provider cannot honour on a first try or on a re-ask."""
    for model in models:
        has_settings = model.extra or model.stop or model.effort or model.thinking is not None
        if not has_settings and not attachments:
            continue
        from kavach.ai.transport.adapters import adapter_for

        provider = adapter_for(model)
        if provider is not None and has_settings:
            provider.encode(Request(model, (), schema={"type": "object"}), None)
        if provider is not None and attachments:
            kinds = tuple([part._replace(content=b"") for part in attachments])
            provider.encode(Request(model, (user("?", kinds),)), None)


def _problem(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except BadSetting as bad:
        return str(bad)
    return None
