"""Users' text, made safe for the programs that will read it.

Quotes in a CSV file do not make a field text: a spreadsheet still runs "=1+1", and turns "007" into 7 and "MARCH1" into
a date. Only a ' in front stops that. The patterns here are for both Python's `re` and Arrow's RE2.
"""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

# Some spreadsheets trim a field first, and those for East Asia also take the full-width signs.
_FORMULA = "[ \n\u00a0]*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]"
_MONEY = "$€£¥₹"
_SIGNS = f"[-+\u2212():%.{_MONEY} ]*"
_NUMBER = f"{_SIGNS},?[0-9][0-9.,:' \u00a0\u202f]*(e *[-+]? *[0-9]+)?{_SIGNS}([ap]m)?"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?"
    "|dec(ember)?)"
)
_DAY = "((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_GAP, _PART = "[-/., ]", "[0-9]{1,4}"
_DATE = (
    f"{_DAY}({_PART}({_GAP}+{_PART}){{1,2}}|{_MONTH}{_GAP}*{_PART}({_GAP}+{_PART})?"
    f"|{_PART}{_GAP}*{_MONTH}({_GAP}*{_PART})?)\\.?"
)
_TIME = "([0-9]+:[0-9]*(:[0-9]*)?([.,][0-9]+)?( *[ap]m?|z)?|[0-9]{1,2} *[ap]m|[0-9]{1,2} [ap])"
_CONSTANT = "true|false|#(n/a|div/0!|name\\?|null!|num!|ref!|value!)"
# Text that begins with a ' gets another, so that taking one off always gives the text back.
_CHANGED = f"(?i)^({_FORMULA}|'| *({_NUMBER}|{_DATE}([ t]+{_TIME})?|{_TIME}|{_CONSTANT}) *$)"
# A spreadsheet keeps 15 digits.
_PLAIN_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e-[0-9]+)?"


def spreadsheet_text(text: str) -> str:
    """With a ' in front, if a spreadsheet would run it as a formula. For files that programs read."""
    return "'" + text if re.match(_FORMULA, text) else text


def spreadsheet_value(text: str) -> str:
    """With a ' in front, if a spreadsheet would change it. Numbers and words share the column, so 512 gets none."""
    is_kept = text in ("true", "false") or re.fullmatch(_PLAIN_NUMBER, text) or not re.match(_CHANGED, text)
    return text if is_kept else "'" + text


def spreadsheet_column(texts: "pa.ChunkedArray") -> tuple["pa.ChunkedArray", int]:
    """With a ' before each that a spreadsheet would not take as text, and how many those are."""
    import pyarrow.compute as pc

    is_changed = pc.match_substring_regex(texts, _CHANGED)
    count = pc.sum(is_changed).as_py() or 0
    return pc.if_else(is_changed, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if count else texts, count
