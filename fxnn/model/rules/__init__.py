"""What a set of rules is as a model. `fxnn.learning.rules` learns them."""
