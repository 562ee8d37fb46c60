"""The marks of labs, as text."""

from ssdtwin.common.units import format_count
from ssdtwin.labs.marks import MarkedAnswer, Marks, Submission, shown
from ssdtwin.rendering.text import Summary, TextTable


def _answer_text(marked: MarkedAnswer) -> str:
    return f"{marked.answer:.6g}" if isinstance(marked.answer, float) else " ".join(shown(marked.answer, 30).split())


def _own_table(submission: Submission) -> TextTable:
    if submission.error:
        return TextTable(f"{submission.file} could not be marked", (), [(submission.error,)])
    rows = [(each.question, _answer_text(each), each.status, each.hint or "") for each in submission.questions]
    title = f"{submission.lab}, seed {submission.seed}: {submission.points} of {submission.out_of}"
    return TextTable(title, ("question", "your answer", "mark", "hint"), rows)


def _class_table(marks: Marks) -> TextTable:
    rows = [
        (each.file, each.student or "", each.lab or "", each.error or f"{each.points} of {each.out_of}")
        for each in marks.submissions
    ]
    return TextTable("", ("file", "student", "lab", "points"), rows)


def summary(marks: Marks) -> Summary:
    if marks.out is None:
        verdict = "Passed" if marks.passed else "Not passed yet"
        finding = f"{verdict}: {marks.points} of {marks.out_of} answers are right."
        return Summary("Marks", finding, list(map(_own_table, marks.submissions)), marks.notices)
    unread = sum(each.error is not None for each in marks.submissions)
    finding = (
        f"Of {format_count(len(marks.submissions), 'submission')}, {sum(each.passed for each in marks.submissions):,} "
        f"had every answer right{f', and {unread:,} could not be marked' * bool(unread)}. The marks are in {marks.out}."
    )
    return Summary("Marks", finding, [_class_table(marks)], marks.notices)
