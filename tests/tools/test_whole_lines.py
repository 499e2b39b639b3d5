import codecs
import random

import pytest

from countersign.tools.whole_lines import WHOLE_LINES


@pytest.mark.parametrize("seed", range(20))
def test_however_the_bytes_are_cut_only_whole_lines_come_out(seed):
    sent = "환불 60,000원\r\n\n{}\n".encode() + b"bad \xff\xea\n" + "끝\n".encode()
    cuts = sorted(random.Random(seed).sample(range(len(sent)), 8))
    decoder = codecs.getincrementaldecoder(WHOLE_LINES)("replace")
    parts = [decoder.decode(sent[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(parts) == sent.decode(errors="replace")
    assert all(part.endswith("\n") for part in parts if part)
