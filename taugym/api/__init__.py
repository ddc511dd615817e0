"""The functions at the top of the package, which tie its layers together."""

from taugym.api.comparing import compare
from taugym.api.policies import POLICY_NAMES, load_policy
from taugym.evaluation.results import Results
from taugym.evaluation.storage import load_results

__all__ = ["POLICY_NAMES", "Results", "compare", "load_policy", "load_results"]
