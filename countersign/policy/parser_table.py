"""Saves rule-engine's parser table, as a step of the install: python -m countersign.policy.parser_table

Without a saved table, rule-engine computes one at every import. This step is optional, and is kept because a start
is otherwise over 5% slower: it takes 0.21 s more of CPU, of about 2.4 s.
"""

import io
from contextlib import redirect_stderr

from rule_engine.parser import Parser  # type: ignore[import-untyped]

if __name__ == "__main__":
    with redirect_stderr(io.StringIO()):  # a debugging parser saves its table, and also prints its whole grammar
        Parser(debug=True)
