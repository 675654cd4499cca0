"""What a provider written in Python is given, and what it gives back. See `kavach.register_provider`."""

from kavach.ai.messages import Attachment, Message, Text, Tool, ToolCall, ToolResult, Usage
from kavach.ai.transport.custom import ProviderError, Reply, Request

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
