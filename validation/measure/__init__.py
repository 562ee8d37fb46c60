"""Measuring a drive with fio."""
