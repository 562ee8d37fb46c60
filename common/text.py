"""Users' text, made safe for the programs that will read it."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_text(text: str) -> str:
    """With a ' in front, if a spreadsheet would run it as a formula. For names, not numbers; it does not quote."""
    return "'" + text if text.startswith(FORMULA_STARTS) else text
