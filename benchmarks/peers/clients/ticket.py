from typing import Literal

from pydantic import BaseModel


class Ticket(BaseModel):
    category: Literal["Billing", "Bug", "Question", "Other"]
    urgent: bool
    summary: str
    order_id: int | None
