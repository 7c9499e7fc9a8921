-- What the control unit tells the processing units. In most steps, each lane computes a * b + c.

package fxnn_backprop_pkg is
  type operation_type is (
    rest,
    store_weight, send_weight,                    -- For the host
    accumulate,                                   -- sum := weight * bus + sum
    take_size, horner, divide, mirror, send_output,  -- The sigmoid
    take_error, times_output, take_slope, times_slope, times_rate,  -- The deltas
    pass_on,                                      -- Round the ring
    decay, add_step, add_change                   -- The update of a weight
  );

  type command_type is record
    operation : operation_type;
    is_output : boolean;  -- For the output layer, not the hidden one
    pass      : natural range 0 to 65535;  -- Over as many neurons as all lanes hold
    lane      : natural range 0 to 1023;   -- Among all units' lanes, where only one is meant
    index     : natural range 0 to 2 ** 20 - 1;  -- Of the input, the term, or the lane in each unit that divides
  end record command_type;

  constant RESTING : command_type := (rest, false, 0, 0, 0);
end package fxnn_backprop_pkg;
