-- The backpropagation machine's arithmetic, rounded to nearest with ties to even: floats like IEEE 754's or,
-- with no exponent bits, fixed point that saturates.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

package fxnn_number_pkg is
  type number_format is record
    width, exponent_bits, frac_bits : natural;
  end record number_format;

  function add (a, b : unsigned; format : number_format) return unsigned;
  function multiply (a, b : unsigned; format : number_format) return unsigned;

  -- Of a number from 2 up, infinity or NaN.
  function reciprocal (a : unsigned; format : number_format) return unsigned;

  function is_positive (a : unsigned; format : number_format) return boolean;
  function one (format : number_format; negative : boolean := false) return unsigned;

  -- Adding it changes nothing, not even the sign of a zero.
  function nothing (format : number_format) return unsigned;
end package fxnn_number_pkg;

package body fxnn_number_pkg is
  function bias (format : number_format) return natural is
  begin
    return 2 ** (format.exponent_bits - 1) - 1;
  end function bias;

  function magnitude (a : unsigned) return unsigned is
  begin
    return resize(a, a'length - 1);
  end function magnitude;

  function infinity (format : number_format) return unsigned is
  begin
    return shift_left(to_unsigned(2 * bias(format) + 1, format.width - 1), format.frac_bits);
  end function infinity;

  function not_a_number (format : number_format) return unsigned is
  begin
    return '0' & (infinity(format) or shift_right(infinity(format), 1));
  end function not_a_number;

  -- A subnormal number has the exponent of the least normal one, and no leading 1.
  function exponent (a : unsigned; format : number_format) return natural is
  begin
    return larger(to_integer(resize(shift_right(a, format.frac_bits), format.exponent_bits)), 1);
  end function exponent;

  function mantissa (a : unsigned; format : number_format) return unsigned is
  begin
    return to_logic(shift_right(magnitude(a), format.frac_bits) /= 0) & resize(a, format.frac_bits);
  end function mantissa;

  -- The lowest bit stays set if any bit was lost.
  function shifted_down (value : unsigned; places : natural) return unsigned is
    constant AMOUNT : natural range 0 to value'length := smaller(places, value'length);
    variable result : unsigned(value'length - 1 downto 0);
  begin
    result    := shift_right(value, AMOUNT);
    result(0) := result(0) or to_logic(shift_left(result, AMOUNT) /= value);
    return result;
  end function shifted_down;

  function rounds_up (value : unsigned; point : positive) return unsigned is
    variable rest  : unsigned(point downto 0);
    variable carry : unsigned(0 downto 0);
  begin
    rest     := resize(value, point) & value(value'low + point);
    carry(0) := rest(point) and to_logic(rest(point - 1 downto 0) /= 0);
    return carry;
  end function rounds_up;

  -- The top bit of the digits has the biased exponent `top`.
  function to_float (sign : std_logic; digits : unsigned; top : integer; format : number_format) return unsigned is
    constant POINT  : positive := digits'length - 1 - format.frac_bits;
    variable normal : unsigned(digits'length - 1 downto 0);
    variable level  : integer := top;
    variable result : unsigned(format.width - 2 downto 0);
  begin
    normal := digits;
    for size in levels(digits'length) - 1 downto 0 loop
      if normal(normal'high downto normal'length - 2 ** size) = 0 and level > 2 ** size then
        normal := shift_left(normal, 2 ** size);
        level  := level - 2 ** size;
      end if;
    end loop;
    if level < 1 then
      normal := shifted_down(normal, 1 - level);
    end if;
    if normal(normal'high) = '0' then
      level := 0;
    elsif level > 2 * bias(format) then
      return sign & infinity(format);
    end if;
    result := to_unsigned(level, format.exponent_bits) & normal(normal'high - 1 downto POINT);
    return sign & (result + rounds_up(normal, POINT));
  end function to_float;

  function saturated (value : signed; width : positive) return unsigned is
    variable result : unsigned(width - 1 downto 0) := unsigned(wrapped(value, width));
  begin
    if resize(signed(result), value'length) /= value then
      result            := (others => not value(value'left));
      result(width - 1) := value(value'left);
    end if;
    return result;
  end function saturated;

  function to_fixed (value : signed; point : positive; format : number_format) return unsigned is
    constant EXACT_VALUE : signed(value'length downto 0) := resize(value, value'length + 1);
  begin
    return saturated(signed(unsigned(EXACT_VALUE(value'length downto point)) + rounds_up(unsigned(EXACT_VALUE), point)),
                     format.width);
  end function to_fixed;

  function add (a, b : unsigned; format : number_format) return unsigned is
    variable greater : unsigned(format.width - 1 downto 0);
    variable lesser  : unsigned(format.width - 1 downto 0);
    variable sum     : unsigned(format.frac_bits + 4 downto 0);
    variable addend  : unsigned(format.frac_bits + 4 downto 0);
    constant OPPOSED : boolean := a(a'left) /= b(b'left);
  begin
    if format.exponent_bits = 0 then
      return saturated(resize(signed(a), format.width + 1) + resize(signed(b), format.width + 1), format.width);
    end if;
    greater := a;
    lesser  := b;
    if magnitude(b) > magnitude(a) then
      greater := b;
      lesser  := a;
    end if;
    if magnitude(greater) > infinity(format) or (magnitude(lesser) = infinity(format) and OPPOSED) then
      return not_a_number(format);
    elsif magnitude(greater) = infinity(format) then
      return greater;
    end if;
    sum    := '0' & mantissa(greater, format) & "000";
    addend := shifted_down('0' & mantissa(lesser, format) & "000",
                           exponent(greater, format) - exponent(lesser, format));
    if OPPOSED then
      sum := sum - addend;
    else
      sum := sum + addend;
    end if;
    return to_float(greater(greater'high) and not to_logic(OPPOSED and sum = 0), sum,
                    exponent(greater, format) + 1, format);
  end function add;

  function multiply (a, b : unsigned; format : number_format) return unsigned is
    constant SIGN : std_logic := a(a'left) xor b(b'left);
  begin
    if format.exponent_bits = 0 then
      return to_fixed(signed(a) * signed(b), format.frac_bits, format);
    elsif magnitude(a) >= infinity(format) or magnitude(b) >= infinity(format) then
      if magnitude(a) > infinity(format) or magnitude(b) > infinity(format) or magnitude(a) = 0 or magnitude(b) = 0 then
        return not_a_number(format);
      end if;
      return SIGN & infinity(format);
    end if;
    return to_float(SIGN, mantissa(a, format) * mantissa(b, format) & "00",
                    exponent(a, format) + exponent(b, format) - bias(format) + 1, format);
  end function multiply;

  -- 2^power / divisor, with a last bit that is set if there is a remainder.
  function quotient (power : natural; divisor : unsigned) return unsigned is
    variable remainder : unsigned(divisor'length downto 0) := (0 => '1', others => '0');
    variable result    : unsigned(power + 1 downto 0)      := (others => '0');
  begin
    for place in power + 1 downto 1 loop
      if remainder >= divisor then
        remainder     := remainder - divisor;
        result(place) := '1';
      end if;
      remainder := shift_left(remainder, 1);
    end loop;
    result(0) := to_logic(remainder /= 0);
    return result;
  end function quotient;

  function reciprocal (a : unsigned; format : number_format) return unsigned is
    constant FRACTION : positive := format.frac_bits;
  begin
    if format.exponent_bits = 0 then
      return to_fixed(signed(resize(quotient(2 * FRACTION + 1, a), format.width + 2)), 2, format);
    elsif magnitude(a) > infinity(format) then
      return not_a_number(format);
    elsif magnitude(a) = infinity(format) then
      return to_unsigned(0, format.width);
    end if;
    return to_float('0', resize(quotient(2 * FRACTION + 3, mantissa(a, format)), FRACTION + 5),
                    2 * bias(format) - exponent(a, format), format);
  end function reciprocal;

  function is_positive (a : unsigned; format : number_format) return boolean is
  begin
    if format.exponent_bits = 0 then
      return a(a'left) = '0' and a /= 0;
    end if;
    return a /= 0 and a <= infinity(format);
  end function is_positive;

  function one (format : number_format; negative : boolean := false) return unsigned is
  begin
    if format.exponent_bits = 0 then
      return shift_left(unsigned(to_signed(choose(negative, -1, 1), format.width)), format.frac_bits);
    end if;
    return to_logic(negative) & shift_left(to_unsigned(bias(format), format.width - 1), format.frac_bits);
  end function one;

  function nothing (format : number_format) return unsigned is
  begin
    return to_logic(format.exponent_bits > 0) & to_unsigned(0, format.width - 1);
  end function nothing;
end package body fxnn_number_pkg;
