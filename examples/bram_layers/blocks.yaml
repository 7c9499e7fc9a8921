version: 1
top: network.vhd
testbench: network_tb.vhd

chain:
  link: layer_link

formats:
  input: s16/10
  weights: s16/10
  bias: s16/10
  activations: s16/10:half_up
  table_size: 1024

layout:
  order: neuron
  bias_as_weight: true

# These hold for every block.
generics:
  NUMOFX: inputs
  NUMOFN: neurons
  BASE: address
ports:
  clk: clk
  load: load
  link_in: in.link
  link_out: out.link

blocks:
  - {entity: layer_none, layer: Dense, activation: none}
  - {entity: layer_relu, layer: Dense, activation: relu}
  - entity: layer_sigmoid
    layer: Dense
    activation: sigmoid
    generics: {INDEX_SHIFT: index_shift, TABLE: table}
  - entity: layer_tanh
    layer: Dense
    activation: tanh
    generics: {INDEX_SHIFT: index_shift, TABLE: table}
  - entity: layer_softmax
    layer: Dense
    activation: softmax
    generics: {SOFTMAX_INDEX_SHIFT: softmax_index_shift, SOFTMAX_TABLE: softmax_table}
