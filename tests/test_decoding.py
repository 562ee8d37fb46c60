"""Turning bytes into text."""

import subprocess
import sys

import pytest

from ssdtwin import InputError
from ssdtwin.common.decoding import TextDecoder


@pytest.mark.parametrize("text", ["é", "# coding: cp1252\nZoë\n", "a\n+AGE-\n", "\x1b[0mok\n", "1,2\n\x1a", "GIF89a\n"])
def test_valid_utf_8_is_never_taken_for_something_else(text):
    assert TextDecoder("f").decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_cut_at_any_byte_gives_the_same_text(encoding):
    text = "id,name,price\n1,Ann,3\n2,Zoë,€5\n"
    content = text.encode(encoding)
    for cut in range(16, len(content)):
        decoder = TextDecoder("f")
        assert decoder.decode(content[:cut], is_last=False) + decoder.decode(content[cut:]) == text


def test_a_late_byte_of_another_encoding_is_refused_with_its_line():
    decoder = TextDecoder("f")
    decoder.decode("name\nZoë\n".encode(), is_last=False)
    with pytest.raises(InputError, match="f, line 3: is not valid UTF-8 text"):
        decoder.decode("Chloë\n".encode("cp1252"))


def test_the_catalogue_is_read_without_loading_the_detector():
    code = "import ssdtwin, sys; ssdtwin.load_profile('generic-sata'); print('chardet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
