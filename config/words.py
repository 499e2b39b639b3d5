"""The bot's own words. Everything it says to people passes through `say`."""


def say(text: str, /, **values: object) -> str:
    return text.format(**values)
