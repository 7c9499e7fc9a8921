-- Shifts a product right, rounds it, adds the zero point and clamps it, in four cycles.
-- The lowest floor_bits are cleared first, which gives the two roundings of TFLite.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_npu_pkg.all;

entity fxnn_npu_rounder is
  generic (
    CORE : core_type
  );
  port (
    clk         : in  std_logic;
    instruction : in  instruction_type;
    exact_value : in  signed(CORE.sum_bits + MULTIPLIER_BITS - 1 downto 0);
    shift       : in  unsigned(SHIFT_BITS - 1 downto 0);
    result      : out signed(CORE.sum_bits - 1 downto 0) := (others => '0')
  );
end entity fxnn_npu_rounder;

architecture rtl of fxnn_npu_rounder is
  constant KEPT : positive := CORE.sum_bits + 2;  -- With a bit of room on top, and the half below

  type shifted_type is record
    bits                        : unsigned(exact_value'length downto 0);
    negative, inexact, too_wide : std_logic;
  end record shifted_type;

  -- The steps go from large to small, so that each can drop the top bits that no later one could bring down.
  function shifted (given : shifted_type; places : unsigned) return shifted_type is
    variable bits     : unsigned(given.bits'range) := given.bits;
    variable inexact  : std_logic                  := given.inexact;
    variable too_wide : std_logic                  := given.too_wide;
    variable step     : positive;
    variable width    : positive;
  begin
    for power in places'high downto places'low loop
      step  := 2 ** power;
      width := smaller(KEPT + step - 1, bits'length);
      if places(power) = '1' then
        inexact := inexact or any(bits(step - 1 downto 0));
        bits    := unsigned(resize(signed(bits(bits'high downto step)), bits'length));
      else
        for index in width - 1 to smaller(width + step, bits'length) - 1 loop
          too_wide := too_wide or (bits(index) xor given.negative);
        end loop;
      end if;
      bits(bits'high downto width - 1) := (bits'high downto width - 1 => given.negative);
    end loop;
    return (bits, given.negative, inexact, too_wide);
  end function shifted;

  function rounds_up (value : shifted_type; code : unsigned) return std_logic is
    constant HALF  : std_logic := value.bits(0);
    constant ABOVE : std_logic := HALF and value.inexact;

    type answer_array is array (rounding_rule) of std_logic;
    constant ANSWERS : answer_array := (
      floor        => '0',
      ceil         => HALF or value.inexact,
      to_zero      => (HALF or value.inexact) and value.negative,
      half_up      => HALF,
      half_down    => ABOVE,
      half_even    => ABOVE or (HALF and value.bits(1)),
      half_away    => ABOVE or (HALF and not value.negative),
      half_to_zero => ABOVE or (HALF and value.negative));
    variable answer : std_logic := '0';
  begin
    for rule in rounding_rule loop
      answer := answer or (ANSWERS(rule) and to_logic(code = rounding_rule'pos(rule)));
    end loop;
    return answer;
  end function rounds_up;

  signal coarse, fine          : shifted_type := ((others => '0'), '0', '0', '0');
  signal fine_shift            : unsigned(2 downto 0) := "000";
  signal rounded               : signed(KEPT downto 0) := (others => '0');  -- Its lowest bit only brings the carry in.
  signal too_wide, is_negative : std_logic := '0';
begin
  compute : process (clk)
    variable floored : unsigned(exact_value'range);
    variable value   : shifted_type;
    variable whole   : signed(KEPT - 1 downto 0);
  begin
    if rising_edge(clk) then
      floored := unsigned(exact_value);
      for index in 0 to 30 loop
        floored(index) := floored(index) and to_logic(instruction.floor_bits <= index);
      end loop;
      value      := (floored & '0', exact_value(exact_value'high), '0', '0');
      coarse     <= shifted(value, shift(ceil_log(exact_value'length) - 1 downto 3));
      fine_shift <= shift(fine_shift'range);

      fine <= shifted(coarse, fine_shift);

      rounded <= resize(signed(fine.bits(KEPT - 1 downto 1) & '1'), rounded'length) +
                 (resize(instruction.zero_point(ZERO_BITS - 1 downto 0), KEPT) & rounds_up(fine, instruction.rounding));
      too_wide    <= fine.too_wide;
      is_negative <= fine.negative;

      whole := rounded(rounded'high downto 1);
      if (too_wide = '1' and is_negative = '1') or (too_wide = '0' and whole < instruction.low(result'range)) then
        result <= instruction.low(result'range);
      elsif too_wide = '1' or whole > instruction.high(result'range) then
        result <= instruction.high(result'range);
      else
        result <= whole(result'range);
      end if;
    end if;
  end process compute;
end architecture rtl;
