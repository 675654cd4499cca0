"""The message for a feature whose optional packages are not installed."""


def needs_extra(feature: str, extra: str) -> str:
    how = f"in Kavach's folder, run `pip install '.[{extra}]'`, or anywhere `pip install 'kavach[{extra}] @ git+URL'`"
    return f"{feature} needs the extra `{extra}`: {how}"
