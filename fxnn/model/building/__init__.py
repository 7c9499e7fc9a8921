"""What readers call to make a model: the `builder`, and the compositions in `cells` and `attention`."""
