-- Multiplies in three cycles, and can start in every one. The product stays until the next.
-- In fixed point it has the binary point of `a`, and may be rounded at random: up, if its lost bits and the noise carry.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_number_pkg.all;

entity fxnn_number_multiplier is
  generic (
    FORMAT : number_format
  );
  port (
    clk       : in  std_logic;
    starts    : in  boolean;
    a         : in  unsigned(wide_width(FORMAT) - 1 downto 0);
    b         : in  unsigned(FORMAT.width - 1 downto 0);
    is_wide   : in  boolean;
    is_random : in  boolean;
    noise     : in  unsigned(FORMAT.frac_bits - 1 downto 0);
    product   : out unsigned(wide_width(FORMAT) - 1 downto 0) := (others => '0')
  );
end entity fxnn_number_multiplier;

architecture rtl of fxnn_number_multiplier is
  signal in_second, in_third : boolean := false;
begin
  in_second <= starts when rising_edge(clk);
  in_third  <= in_second when rising_edge(clk);

  floats : if FORMAT.exponent_bits > 0 generate
    signal digits          : unsigned(2 * FORMAT.frac_bits + 1 downto 0);
    signal top             : signed(level_width(FORMAT) - 1 downto 0);
    signal unrounded       : unsigned(unrounded_width(FORMAT) - 1 downto 0);
    signal sign, last_sign : std_logic;
    signal kind, last_kind : float_kind;
  begin
    compute : process (clk)
    begin
      if rising_edge(clk) then
        if starts then
          digits <= mantissa(a, FORMAT) * mantissa(b, FORMAT);
          top    <= level_of(a, FORMAT) + level_of(b, FORMAT) - (bias(FORMAT) - 1);
          sign   <= a(a'high) xor b(b'high);
          if kind_of(a, FORMAT) = finite and kind_of(b, FORMAT) = finite then
            kind <= finite;
          elsif kind_of(a, FORMAT) = not_a_number or kind_of(b, FORMAT) = not_a_number or
            magnitude(a) = 0 or magnitude(b) = 0 then
            kind <= not_a_number;
          else
            kind <= infinite;
          end if;
        end if;
        if in_second then
          unrounded <= normalized(digits, top, FORMAT);
          last_sign <= sign;
          last_kind <= kind;
        end if;
        if in_third then
          product <= rounded(last_sign, last_kind, unrounded, FORMAT);
        end if;
      end if;
    end process compute;
  end generate floats;

  fixed_point : if FORMAT.exponent_bits = 0 generate
    constant UNDER_HALF : unsigned(noise'range) := shift_right(not to_unsigned(0, noise'length), 1);

    signal exact_product, raised_product : signed(a'length + b'length - 1 downto 0);
    signal addend                        : unsigned(noise'range);
    signal goes_to_even                  : std_logic;
    signal was_wide, last_wide           : boolean;
  begin
    compute : process (clk)
      variable carry : signed(1 downto 0) := "00";
    begin
      if rising_edge(clk) then
        if starts then
          exact_product <= signed(a) * signed(b);
          was_wide      <= is_wide;
          goes_to_even  <= to_logic(not is_random);
          addend        <= UNDER_HALF;
          if is_random then
            addend <= noise;
          end if;
        end if;
        if in_second then
          carry          := '0' & (goes_to_even and exact_product(FORMAT.frac_bits));
          raised_product <= exact_product + signed('0' & addend) + carry;
          last_wide      <= was_wide;
        end if;
        if in_third then
          product <= saturated(raised_product(raised_product'high downto FORMAT.frac_bits), last_wide, FORMAT);
        end if;
      end if;
    end process compute;
  end generate fixed_point;
end architecture rtl;
