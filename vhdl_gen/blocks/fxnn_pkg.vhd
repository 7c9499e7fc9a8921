-- Types and functions that the blocks share.
--
-- A stream moves one beat in each cycle in which valid and ready are both high. A beat holds one or more
-- values side by side, called lanes, with the first in the lowest bits.
-- A block with the generic DEEP has more registers when that is true, for a faster clock.
-- A block's generic LATENCY is the cycles that the design around it counts on. Elaboration fails if it takes others.
-- State machines use if and elsif, since GHDL 2 translates a `case` wrongly.
-- No process assigns a vector and then a slice that touches neither of its ends. GHDL's synthesis loses such a second
-- assignment now and then, whenever one of its tables happens to grow at that moment.
-- GHDL 2 takes a constant for zero if it has a multiple of 32 bits, and ones only in the top 32. No table may be so.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

package fxnn_pkg is
  type integer_array is array (natural range <>) of integer;
  type rounding_rule is (floor, ceil, to_zero, half_up, half_down, half_even, half_away, half_to_zero);
  type overflow_rule is (saturate, wrap, symmetric, zero);

  -- What a weight's code stands for. Only an exact product takes a multiplier.
  type product_kind is (by_multiplier, by_logarithms, by_powers, by_signs, by_ones_and_threes);
  type product_rule is record
    kind                    : product_kind;
    frac_bits, shift, width : integer;  -- As in `logarithms`. For `powers`, shift holds the greatest code.
  end record product_rule;
  constant EXACT : product_rule := (by_multiplier, 0, 0, 0);
  -- The code c stands for 2c + 1: -1 or 1 in one bit, and -3, -1, 1 or 3 in two.
  constant BINARY_WEIGHTS : product_rule := (by_signs, 0, 0, 0);
  constant ODD2_WEIGHTS   : product_rule := (by_ones_and_threes, 0, 0, 0);
  -- Every weight is zero or a power of two: the codes 1, 2, -3 stand for 1, 2, -4. The greatest code is given.
  function powers (most : positive) return product_rule;
  -- A weight is a sign and a logarithm, and a product of this width is EXP(LOG(x) + weight) / 2^shift.
  function logarithms (frac_bits, shift, width : integer) return product_rule;

  -- The widest signed operands of one multiplier. A wider product is made in pieces, which further stages add up.
  subtype operand_limits is integer_array(0 to 1);
  constant NO_LIMITS : operand_limits := (128, 128);

  -- In place of the spacing of packed weights: two products come from the halves of an SB_MAC16.
  constant IN_HALVES : natural := 0;

  constant ANY_LATENCY : integer := -1;  -- It is not checked.

  -- These tell Vivado, and with syn_ the other vendors' tools, whether a memory is block RAM or logic.
  attribute ram_style    : string;
  attribute rom_style    : string;
  attribute syn_ramstyle : string;
  attribute syn_romstyle : string;

  function larger (a, b : integer) return integer;
  function smaller (a, b : integer) return integer;
  function choose (condition : boolean; if_true, if_false : integer) return integer;
  function choose (condition : boolean; if_true, if_false : integer_array) return integer_array;
  function to_logic (condition : boolean) return std_logic;

  -- Fails unless the latency that a block is given is its own.
  function has_latency (block_name : string; given, own : integer) return boolean;

  -- Of fxnn_ring: a cycle to write a word, and one or two to read it.
  function ring_latency (deep : boolean) return positive;

  -- The logarithm, rounded up: the bits that number so many things, or the depth of a tree over them.
  function ceil_log (count : positive; base : positive := 2) return natural;

  -- Counts from 0 to limit - 1, and round again.
  function next_count (count : natural; limit : positive) return natural;

  -- Each entry gives way to the next, and the last to the first. It serves to look a table up a step ahead.
  -- A spare zero stands on top, since GHDL 2.0 synthesizes a table as zeros if only its top entry is anything else.
  function rotated (values : integer_array) return integer_array;

  -- Extends the sign, or keeps the low bits.
  function wrapped (value : signed; width : positive) return signed;

  -- -x if is_negative, and otherwise x, on one adder.
  function with_sign (x : signed; is_negative : std_logic) return signed;

  -- One lane as a number. An unsigned one gains a sign bit.
  function width_with_sign (width : positive; is_signed : boolean) return positive;
  function lane_of (data : std_logic_vector; lane : natural; width : positive; is_signed : boolean := true)
    return signed;

  -- One value of a constant. Values of over 31 bits are each listed as 16-bit parts, the lowest first.
  function value_of (values : integer_array; index : natural; width : positive) return signed;

  -- Into how many pieces a signed operand is cut. Each holds limit - 1 of its bits below the sign.
  function pieces (width, limit : positive) return positive;
  function product_stages (a_width, b_width : positive; limits : operand_limits) return positive;
  function logic_product_stages (weight_width : positive) return positive;

  -- What all products by x share, and take in its place: x itself; 3x beside x; or its sign and LOG(2 * |x|),
  -- which is zero only for zero.
  function operand (x : signed; rule : product_rule) return signed;
  function operand_width (width : positive; rule : product_rule) return positive;
  function product (x, weight : signed; rule : product_rule) return signed;
  function width_of_product (width, weight_width : positive; rule : product_rule) return positive;
end package fxnn_pkg;

package body fxnn_pkg is
  function choose (condition : boolean; if_true, if_false : integer) return integer is
  begin
    if condition then
      return if_true;
    end if;
    return if_false;
  end function choose;

  function choose (condition : boolean; if_true, if_false : integer_array) return integer_array is
  begin
    if condition then
      return if_true;
    end if;
    return if_false;
  end function choose;

  function larger (a, b : integer) return integer is
  begin
    return choose(a > b, a, b);
  end function larger;

  function smaller (a, b : integer) return integer is
  begin
    return choose(a < b, a, b);
  end function smaller;

  function to_logic (condition : boolean) return std_logic is
  begin
    if condition then
      return '1';
    end if;
    return '0';
  end function to_logic;

  function has_latency (block_name : string; given, own : integer) return boolean is
    constant AGREES : boolean := given = ANY_LATENCY or given = own;
  begin
    assert AGREES
      report block_name & " has a latency of " & integer'image(own) & ", but LATENCY is " & integer'image(given) & "."
      severity failure;
    return AGREES;
  end function has_latency;

  function ring_latency (deep : boolean) return positive is
  begin
    return choose(deep, 3, 2);
  end function ring_latency;

  function ceil_log (count : positive; base : positive := 2) return natural is
    variable rest   : positive := count;
    variable result : natural  := 0;
  begin
    while rest > 1 loop
      rest   := (rest + base - 1) / base;
      result := result + 1;
    end loop;
    return result;
  end function ceil_log;

  function next_count (count : natural; limit : positive) return natural is
  begin
    if limit = 1 or count = limit - 1 then
      return 0;
    end if;
    return count + 1;
  end function next_count;

  function rotated (values : integer_array) return integer_array is
    variable result : integer_array(values'length downto 0) := (others => 0);
  begin
    for index in natural range 0 to values'length - 1 loop
      result(index) := values(values'low + (index + 1) mod values'length);
    end loop;
    return result;
  end function rotated;

  function wrapped (value : signed; width : positive) return signed is
    constant WIDE : signed(larger(width, value'length) - 1 downto 0) := resize(value, larger(width, value'length));
  begin
    return WIDE(width - 1 downto 0);
  end function wrapped;

  function width_with_sign (width : positive; is_signed : boolean) return positive is
  begin
    return choose(is_signed, width, width + 1);
  end function width_with_sign;

  function lane_of (data : std_logic_vector; lane : natural; width : positive; is_signed : boolean := true)
    return signed is
    variable result : signed(width_with_sign(width, is_signed) - 1 downto 0) := (others => '0');
  begin
    result(width - 1 downto 0) := signed(data(data'low + (lane + 1) * width - 1 downto data'low + lane * width));
    return result;
  end function lane_of;

  function value_of (values : integer_array; index : natural; width : positive) return signed is
    constant PARTS  : positive := (width + 15) / 16;
    variable result : signed(16 * PARTS - 1 downto 0);
  begin
    if width <= 31 then
      return wrapped(to_signed(values(values'low + index), 32), width);
    end if;
    for part in 0 to PARTS - 1 loop
      result(16 * part + 15 downto 16 * part) := signed(to_unsigned(values(values'low + index * PARTS + part), 16));
    end loop;
    return result(width - 1 downto 0);
  end function value_of;

  function pieces (width, limit : positive) return positive is
  begin
    return larger((width + limit - 3) / (limit - 1), 1);
  end function pieces;

  function product_stages (a_width, b_width : positive; limits : operand_limits) return positive is
  begin
    return 1 + ceil_log(pieces(a_width, limits(0)) * pieces(b_width, limits(1)));
  end function product_stages;

  function logic_product_stages (weight_width : positive) return positive is
  begin
    return 1 + ceil_log(larger(weight_width, 4));
  end function logic_product_stages;

  function operand_width (width : positive; rule : product_rule) return positive is
  begin
    case rule.kind is
      when by_logarithms      => return 1 + ceil_log(width + 1) + rule.frac_bits;
      when by_ones_and_threes => return 2 * (width + 2);
      when others             => return width;
    end case;
  end function operand_width;

  function width_of_product (width, weight_width : positive; rule : product_rule) return positive is
  begin
    return choose(rule.kind = by_logarithms, rule.width, width + larger(weight_width, rule.shift));
  end function width_of_product;

  function logarithm (x : signed; rule : product_rule) return signed is
    variable magnitude : unsigned(x'length + rule.frac_bits - 1 downto 0) := (others => '0');
    variable result    : unsigned(operand_width(x'length, rule) - 1 downto 0) := (others => '0');
  begin
    magnitude(magnitude'high downto rule.frac_bits) :=
      (unsigned(x) xor (x'range => x(x'left))) + unsigned'(0 => x(x'left));
    for place in 0 to magnitude'high - rule.frac_bits loop
      if magnitude(place + rule.frac_bits) = '1' then
        result := shift_left(to_unsigned(place, result'length), rule.frac_bits) +
                  magnitude(place + rule.frac_bits downto place);
      end if;
    end loop;
    return x(x'left) & signed(result(result'high - 1 downto 0));
  end function logarithm;

  function operand (x : signed; rule : product_rule) return signed is
  begin
    if rule.kind = by_logarithms then
      return logarithm(x, rule);
    elsif rule.kind = by_ones_and_threes then
      return (resize(x & '0', x'length + 2) + x) & resize(x, x'length + 2);
    end if;
    return x;
  end function operand;

  function powers (most : positive) return product_rule is
  begin
    return (by_powers, 0, most, 0);
  end function powers;

  function logarithms (frac_bits, shift, width : integer) return product_rule is
  begin
    return (by_logarithms, frac_bits, shift, width);
  end function logarithms;

  function with_sign (x : signed; is_negative : std_logic) return signed is
  begin
    return (x xor (x'range => is_negative)) + signed'('0' & is_negative);
  end function with_sign;

  -- The codes -2, -1, 0 and 1 stand for -3, -1, 1 and 3, so two bits that differ choose 3x.
  function one_or_three (both, code : signed) return signed is
    variable chosen : signed(both'length / 2 - 1 downto 0);
  begin
    chosen := both(chosen'range);
    if code(1) /= code(0) then
      chosen := both(both'high downto chosen'length);
    end if;
    return with_sign(chosen, code(1));
  end function one_or_three;

  function shifted (x, code : signed; most : positive) return signed is
    constant WIDE   : signed(x'length + most - 1 downto 0) := resize(x, x'length + most);
    variable result : signed(WIDE'range) := (others => '0');
  begin
    for size in 1 to most loop
      if code = size or code = -size then
        result := signed(shift_left(unsigned(WIDE), size - 1));
      end if;
    end loop;
    return with_sign(result, code(code'left));
  end function shifted;

  function antilogarithm (x, weight : signed; rule : product_rule) return signed is
    constant LOW : natural := larger(rule.frac_bits + 1 + rule.shift, 0);
    variable a   : unsigned(x'length - 1 downto 0);
    variable b   : unsigned(weight'length - 1 downto 0);
    variable sum : unsigned(larger(a'length, b'length) - 1 downto 0);
    variable exp : unsigned(LOW + larger(rule.width, rule.frac_bits + 1) downto 0) := (others => '0');
  begin
    -- Assigned here: from an initial value, GHDL's synthesis would take the direction of the range too.
    a         := unsigned(x);
    b         := unsigned(weight);
    a(a'high) := '0';
    b(b'high) := '0';
    sum       := a + b;
    if a /= 0 and b /= 0 then
      exp(rule.frac_bits downto 0) := sum(rule.frac_bits downto 0);
      exp(rule.frac_bits)          := '1';
    end if;
    exp := shift_left(shift_left(exp, LOW - rule.frac_bits - 1 - rule.shift),
                      to_integer(sum(sum'high downto rule.frac_bits)));
    if x(x'left) /= weight(weight'left) then
      return -signed(exp(LOW + rule.width - 1 downto LOW));
    end if;
    return signed(exp(LOW + rule.width - 1 downto LOW));
  end function antilogarithm;

  function product (x, weight : signed; rule : product_rule) return signed is
  begin
    if rule.kind = by_logarithms then
      return antilogarithm(x, weight, rule);
    elsif rule.kind = by_powers then
      return shifted(x, weight, rule.shift);
    elsif rule.kind = by_signs then
      return with_sign(resize(x, x'length + 1), weight(0));
    elsif rule.kind = by_ones_and_threes then
      return one_or_three(x, weight);
    end if;
    return x * weight;
  end function product;
end package body fxnn_pkg;
