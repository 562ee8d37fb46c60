"""Running fio job files on a model."""
