"""Compare a model with fio results, a block trace, or queries on a physical drive."""

RESULT = "Validation"
