"""What a provider written in Python is given, and what it gives back. See `kavach.register_provider`."""

from kavach.ai.custom import ProviderError, Reply, Request
from kavach.ai.messages import Attachment, Message, Text, Tool, ToolCall, ToolResult, Usage

__all__ = [
    "Attachment",
    "Message",
    "ProviderError",
    "Reply",
    "Request",
    "Text",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Usage",
]
