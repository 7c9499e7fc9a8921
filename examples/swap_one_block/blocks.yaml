# With no `top`, a block takes its layers' place in fxnn's own design.
version: 1

blocks:
  - entity: my_dense_relu
    layer: Dense
    activation: relu
    formats: {input: u8, weights: s8, activations: u8, scaling: tensor}
    generics:
      N_IN: inputs
      N_OUT: neurons
      SHIFT: shift
      WEIGHTS: weights
      BIAS: bias
    ports:
      clock: clk
      reset: rst
      x_valid: in.valid
      x_ready: in.ready
      x: in.data
      y_valid: out.valid
      y_ready: out.ready
      y: out.data
