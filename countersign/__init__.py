"""The core that every way in shares: policy, ledger, calls, tools and records. It knows neither Slack nor LangGraph.

The names in `__all__` are public, for scripts that load a policy and evaluate calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"  # here, since a buildpack host runs the code without installing it
__all__ = ["Call", "ConfigError", "evaluate", "load_policy"]

if TYPE_CHECKING:
    from countersign.policy.load import load_policy
    from countersign.policy.verdict import Call, evaluate
    from countersign.settings.errors import ConfigError
else:

    def __getattr__(name: str) -> object:
        """Import a public name on first use, so that commands which need no policy start without loading one."""
        modules = {"load_policy": "policy.load", "ConfigError": "settings.errors"}
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{modules.get(name, 'policy.verdict')}"), name)
