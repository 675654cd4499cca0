"""What `ai.Hostile` tells the test runner. It stands alone, so that a test with no ask loads no `ai` package."""


class Answers:
    """The answers that `ai.Hostile` has given in one run."""

    def __init__(self) -> None:
        self.runs = 0  # that the test wants; 0 if its model is not hostile
        self.given: list[str] = []
