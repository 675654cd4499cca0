"""The refund desk of src/main.kav as part of a FastAPI app. It has no sign-in, so keep it on 127.0.0.1."""

from contextlib import asynccontextmanager
from decimal import Decimal
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request

import kavach

refunds = kavach.load(Path(__file__).parent)


class Bank:
    """Stands in for a real bank. The desk calls it only for refunds that its limits allow."""

    def __init__(self) -> None:
        self.balance = Decimal(300)
        self.payments = 0

    async def refund(self, customer: str, amount: Decimal) -> str:
        if amount > self.balance:
            raise kavach.Failure(refunds.PayError.Declined(reason="not enough funds"))
        self.balance -= amount
        self.payments += 1
        return f"payment-{self.payments}"


@asynccontextmanager
async def lifespan(app: FastAPI):
    app.state.bank = Bank()
    async with refunds.Desk.start(Payments=app.state.bank) as desk:
        yield {"desk": desk}


app = FastAPI(title="Refunds", lifespan=lifespan)


@app.post("/claims")
async def claim(claim: refunds.Claim, request: Request) -> refunds.Receipt:
    try:
        return await request.state.desk.claim(claim)
    except TypeError as broken_invariant:
        raise HTTPException(422, str(broken_invariant)) from None
    except kavach.Failure as failure:
        match failure.value:
            case refunds.PayError.Denied(reason=reason) | refunds.PayError.Declined(reason=reason):
                raise HTTPException(409, reason) from None
        raise HTTPException(502, "the claim could not be settled") from failure
