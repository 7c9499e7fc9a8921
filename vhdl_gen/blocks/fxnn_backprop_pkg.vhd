-- What the control unit tells the lanes. A command comes in each beat, which is two cycles: an early and a late one.
-- Most make each lane compute a * b + c, and stay in a row of registers while they are carried out:
--   beat 0     the memories are read, and the value to broadcast is chosen
--   beats 1, 2 a and b are chosen, and multiplied
--   beat 3     c is added, so a sum can take a term in every beat
--   beat 4     the result is there
--   beats 5, 6 an update adds the new change to the weight, and stores both

package fxnn_backprop_pkg is
  type operation_type is (
    rest,
    store_weight, send_weight, send_output,  -- For the host
    divide,                                  -- 1 / sum, on the unit's divider
    accumulate,                              -- sum := weight * broadcast + sum
    take_size, horner, mirror,               -- The sigmoid: |sum|, the series, and 1 - f if the sum was positive
    take_error, times_output,                -- The delta of a neuron whose value is y: error * y,
    take_slope, times_slope,                 -- times 1 - y
    times_rate,                              -- The step: delta * rate
    pass_on,                                 -- Round the ring
    update
  );
  subtype arithmetic is operation_type range accumulate to update;

  -- Each lane has a slot for each pass: first those of the hidden layer, then those of the output layer.
  subtype slot_number is natural range 0 to 2 ** 17 - 1;

  type command_type is record
    operation : operation_type;
    is_output : boolean;
    slot      : slot_number;
    lane      : natural range 0 to 1023;  -- Where only one is meant, or answers: four times its unit, plus 0 to 3
    lane_slot : slot_number;              -- The neuron whose value that lane answers with
    index     : natural range 0 to 2 ** 20 - 1;  -- Of the input, the term or the neuron, or the beat of dividing
    address   : natural range 0 to 2 ** 27 - 1;  -- Of the weight
  end record command_type;
  type command_row is array (0 to 6) of command_type;

  constant RESTING : command_type := (rest, false, 0, 0, 0, 0, 0);

  type machine_shape is record
    inputs, hidden, outputs, unit_count : positive;
  end record machine_shape;

  function hidden_passes (shape : machine_shape) return positive;
  function output_passes (shape : machine_shape) return positive;
end package fxnn_backprop_pkg;

package body fxnn_backprop_pkg is
  function hidden_passes (shape : machine_shape) return positive is
  begin
    return (shape.hidden - 1) / (4 * shape.unit_count) + 1;
  end function hidden_passes;

  function output_passes (shape : machine_shape) return positive is
  begin
    return (shape.outputs - 1) / (2 * shape.unit_count) + 1;
  end function output_passes;
end package body fxnn_backprop_pkg;
