-- The NPU's sizes, and the fields of its instructions. docs/npu-instructions.md says what each field means.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

package fxnn_npu_pkg is
  type core_type is record
    lanes            : positive;  -- The output channels that the array works on at once
    terms            : positive;  -- The products that each lane adds in a cycle
    input_bytes      : positive;  -- Of the widest activation that the array takes
    weight_bits      : positive;
    sum_bits         : positive;
    count_bits       : positive;  -- Of each loop's counter
    port_bytes       : positive;  -- What one read of the scratchpad gives
    scratchpad_bytes : positive;
    weight_words     : positive;  -- A word has a weight for each of the array's multipliers.
    channels         : positive;  -- The records of bias, multiplier and shift that it holds
    beat_bytes       : positive;  -- Of the memory port
    pace             : positive;  -- The cycles that the rescaler takes for each result: 1 or 4
    pairs            : natural;   -- So many SB_MAC16s make two products each, and logic makes the rest.
    packed           : positive;  -- The products of a shared term that one DSP block makes
    has_spram        : boolean;   -- The scratchpad is an iCE40 UltraPlus's SPRAM, which has a single port.
    limits           : operand_limits;
  end record core_type;

  constant READ_LATENCY    : positive := 4;  -- Of the scratchpad
  constant MULTIPLIER_BITS : positive := 32;
  constant SHIFT_BITS      : positive := 7;
  constant ZERO_BITS       : positive := 18;

  -- Fields have room for the largest core. Synthesis removes the bits that a smaller one leaves at zero.
  subtype field is unsigned(23 downto 0);
  subtype wide_value is signed(63 downto 0);
  subtype size_code is unsigned(1 downto 0);  -- An element has 2 ** size_code bytes.
  type field_array is array (natural range <>) of field;

  -- Loops 0 to 2 run over the terms of one result, and 3 to 5 over channels, columns and rows.
  constant LOOPS : positive := 6;

  -- What follows a result. The first three also number the jumps of the addresses that move with each result.
  subtype sequel is unsigned(1 downto 0);
  constant NEXT_CHANNEL : sequel := "00";
  constant THE_END      : sequel := "11";

  type step_type is record
    valid, first, last : std_logic;  -- It is the first or the last step of its results.
    then_comes         : sequel;
  end record step_type;
  type step_array is array (natural range <>) of step_type;
  constant NO_STEP : step_type := ('0', '0', '0', NEXT_CHANNEL);

  type instruction_type is record
    uses_array                             : boolean;
    takes_maximum, is_depthwise            : boolean;
    has_other, is_lookup                   : boolean;
    other_is_bias, other_is_multiplier     : boolean;
    other_is_addend, is_per_channel        : boolean;
    source_size, other_size, result_size   : size_code;
    rounding                               : unsigned(2 downto 0);
    floor_bits                             : unsigned(4 downto 0);
    last_lane                              : field;
    limits                                 : field_array(0 to LOOPS - 1);
    source_at                              : field;
    source_jumps                           : field_array(0 to LOOPS - 1);
    other_at                               : field;
    other_jumps                            : field_array(0 to 2);
    result_at                              : field;
    result_jumps                           : field_array(0 to 2);
    weights_at, channels_at                : field;
    addend, zero_point, low, high          : wide_value;
  end record instruction_type;

  function address_bits (core : core_type) return positive;
  function instruction_bits (core : core_type) return positive;
  function decoded (bits : unsigned; core : core_type) return instruction_type;

  -- The beats of the memory port that hold so many bits.
  function beats_of (bits : positive; core : core_type) return positive;
  function record_bits (core : core_type) return positive;

  -- From a step's request to the cycle in which the array's accumulators have added it.
  function product_latency (core : core_type) return positive;
  function tree_latency (core : core_type) return positive;
  function array_latency (core : core_type) return positive;

  -- One of the elements that lie side by side in a window, as a number of so many bits.
  function element (window : unsigned; index : natural; size : size_code; bits : positive) return signed;

  function any (bits : unsigned) return std_logic;
end package fxnn_npu_pkg;

package body fxnn_npu_pkg is
  function address_bits (core : core_type) return positive is
  begin
    return ceil_log(core.scratchpad_bytes);
  end function address_bits;

  function instruction_bits (core : core_type) return positive is
  begin
    return 20 + larger(ceil_log(core.lanes), 1) + LOOPS * core.count_bits + 15 * address_bits(core) +
      ceil_log(core.weight_words) + ceil_log(core.channels) + 3 * core.sum_bits + ZERO_BITS;
  end function instruction_bits;

  function decoded (bits : unsigned; core : core_type) return instruction_type is
    variable place     : natural := bits'low;
    variable result    : instruction_type;
    variable operation : unsigned(1 downto 0);
    variable role      : unsigned(2 downto 0);
    variable flag      : unsigned(0 downto 0);

    procedure take (target : out unsigned; width : in positive) is
    begin
      target := resize(bits(place + width - 1 downto place), target'length);
      place  := place + width;
    end procedure take;

    procedure take (target : out wide_value; width : in positive) is
    begin
      target := resize(signed(bits(place + width - 1 downto place)), wide_value'length);
      place  := place + width;
    end procedure take;

    procedure take (target : out field_array; width : in positive) is
    begin
      for index in target'range loop
        take(target(index), width);
      end loop;
    end procedure take;
  begin
    take(operation, 2);
    result.uses_array    := operation >= 2;
    result.takes_maximum := operation = 1;
    result.is_depthwise  := operation = 3;
    take(role, 3);
    result.has_other           := role /= 0;
    result.is_lookup           := role >= 4;
    result.other_is_bias       := role = 1;
    result.other_is_multiplier := role = 2;
    result.other_is_addend     := role >= 3;
    take(flag, 1);
    result.is_per_channel := flag = 1;
    take(result.source_size, 2);
    take(result.other_size, 2);
    take(result.result_size, 2);
    take(result.rounding, 3);
    take(result.floor_bits, 5);
    take(result.last_lane, larger(ceil_log(core.lanes), 1));
    take(result.limits, core.count_bits);
    take(result.source_at, address_bits(core));
    take(result.source_jumps, address_bits(core));
    take(result.other_at, address_bits(core));
    take(result.other_jumps, address_bits(core));
    take(result.result_at, address_bits(core));
    take(result.result_jumps, address_bits(core));
    take(result.weights_at, ceil_log(core.weight_words));
    take(result.channels_at, ceil_log(core.channels));
    take(result.addend, core.sum_bits);
    take(result.zero_point, ZERO_BITS);
    take(result.low, core.sum_bits);
    take(result.high, core.sum_bits);
    return result;
  end function decoded;

  function beats_of (bits : positive; core : core_type) return positive is
  begin
    return (bits - 1) / (8 * core.beat_bytes) + 1;
  end function beats_of;

  function record_bits (core : core_type) return positive is
  begin
    return core.sum_bits + MULTIPLIER_BITS + SHIFT_BITS;
  end function record_bits;

  function product_latency (core : core_type) return positive is
  begin
    return choose(core.packed > 1, 3, product_stages(8 * core.input_bytes, core.weight_bits, core.limits));
  end function product_latency;

  function tree_latency (core : core_type) return positive is
  begin
    return larger(ceil_log(core.terms), 1);
  end function tree_latency;

  function array_latency (core : core_type) return positive is
  begin
    return READ_LATENCY + 1 + product_latency(core) + tree_latency(core) + 1;
  end function array_latency;

  function element (window : unsigned; index : natural; size : size_code; bits : positive) return signed is
    variable result : signed(bits - 1 downto 0);
    variable width  : positive;
  begin
    for code in 0 to ceil_log(bits) - 3 loop
      width := 8 * 2 ** code;
      if code = 0 or size = code then
        result := wrapped(signed(window((index + 1) * width - 1 downto index * width)), bits);
      end if;
    end loop;
    return result;
  end function element;

  function any (bits : unsigned) return std_logic is
    variable result : std_logic := '0';
  begin
    for index in bits'range loop
      result := result or bits(index);
    end loop;
    return result;
  end function any;
end package body fxnn_npu_pkg;
