"""Chooses the adapter for a model. On Azure and Vertex AI, that depends on its name and its address too."""

import re
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from kavach.ai import providers
from kavach.ai.providers import Provider
from kavach.ai.providers.service import AZURE_HOST, VERTEX_HOST
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.transport.endpoint import address_parts, variable
from kavach.environment import cached_by_environment


@cached_by_environment
def adapter_for(model: Settings) -> Provider | None:
    """None for a provider that is written in Python."""
    provider = providers.find(model.provider)
    if provider is None:
        return None
    try:
        parts = address_parts(model, provider.SERVICE)
    except BadSetting:  # sending will say what is wrong with the address
        parts = urlsplit("")
    if model.provider == "Azure" or (model.provider in ("OpenAi", "OpenAiCompatible") and _is_azure(parts)):
        from kavach.ai.providers import azure

        return azure.adapter(model.provider, azure.route(model, parts, variable(azure.VERSION_VARIABLE)))
    if model.provider == "Vertex" or (model.provider in ("Gemini", "Anthropic") and _is_vertex(parts)):
        from kavach.ai.providers import vertex

        return vertex.adapter(model.provider, vertex.is_claude(model.name))
    return provider


@lru_cache(maxsize=64)
def _is_azure(parts: SplitResult) -> bool:
    """Azure's `/openai/v1` is left out, since it is OpenAI's API as that is."""
    path = parts.path.rstrip("/")
    if "/openai/deployments/" in path:
        return not path.endswith("/v1")
    is_named = "api-version=" in parts.query or re.fullmatch(AZURE_HOST, parts.hostname or "")
    return bool(is_named and (not path or path.endswith(("/openai", "/openai/responses")) or "/deployments/" in path))


@lru_cache(maxsize=64)
def _is_vertex(parts: SplitResult) -> bool:
    has_path = "/publishers/" in parts.path or ("/projects/" in parts.path and "/locations/" in parts.path)
    return has_path or bool(re.fullmatch(VERTEX_HOST, parts.hostname or ""))
