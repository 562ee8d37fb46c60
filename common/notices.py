"""Notices: what a user should know before relying on a result."""

from typing import Any, Self


class Notice(str):
    """People, JSON and CSV files get the text. Programs read `code` and `option`, and never the text.

    `code` names the kind of notice, such as "queue-full", and is the same whatever amounts the text has. `option` is
    the flag or the profile's key that the notice is about, if there is one.
    """

    code: str
    option: str | None

    def __new__(cls, code: str, text: str, option: str | None = None) -> Self:
        notice = super().__new__(cls, text)
        notice.code, notice.option = code, option
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return Notice, (self.code, str(self), self.option)

    def reworded(self, text: str) -> "Notice":
        """The same kind of notice, such as one that also says where it applies."""
        return Notice(self.code, text, self.option)
