"""The folder of OAuth tokens. It belongs to the user and not to a project, so no token is committed by mistake."""

import os

FORMAT = "1"


def token_folder() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "kavach", "mcp-tokens")


def prepare(folder: str) -> str | None:
    """Makes the folder, for its owner alone. Gives the reason if tokens cannot be kept there."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if os.stat(folder).st_uid != os.getuid():
            return f"{folder} belongs to another user"
        os.chmod(folder, 0o700)
        with open(os.open(os.path.join(folder, "format"), os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            found = file.read(20).decode(errors="replace").strip()
            if not found:
                file.write(f"{FORMAT}\n".encode())
    except OSError as error:
        return f"tokens cannot be kept in {folder}: {(error.strerror or 'it cannot be written').lower()}"
    if found not in ("", FORMAT):
        advice = "use the Kavach that wrote them, or remove the folder and sign in again"
        return f"the tokens in {folder} have format {found}, and this Kavach reads format {FORMAT}: {advice}"
    return None
