"""Learning on the chip: a backpropagation machine, and kernels for a rule learner."""

from fxnn.learning.kernels import count_conditional, increment_conditional, logic, logic_then_count
from fxnn.learning.rule_learner import learn_rules
from fxnn.learning.rules import RuleSet
from fxnn.learning.training import Training, backprop

__all__ = [
    "RuleSet",
    "Training",
    "backprop",
    "count_conditional",
    "increment_conditional",
    "learn_rules",
    "logic",
    "logic_then_count",
]
