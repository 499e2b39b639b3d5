"""A step of the install: python -m countersign.policy.parser_table

rule-engine works out its parser's table at every import, unless it finds one for the same grammar beside its own code.
Without this step all works alike, and each start takes a few tenths of a second longer.
"""

from rule_engine import Rule  # type: ignore[import-untyped]
from rule_engine._vendor.ply import yacc  # type: ignore[import-untyped]

if __name__ == "__main__":
    yacc.yacc(module=Rule.parser, debug=False, write_tables=True)
