-- Gives 1 / divisor after division_cycles, and can start in every one.
-- The divisor is a sigmoid's denominator: from 2 up, infinity or NaN.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_number_pkg.all;

entity fxnn_number_divider is
  generic (
    FORMAT : number_format
  );
  port (
    clk     : in  std_logic;
    divisor : in  unsigned(wide_width(FORMAT) - 1 downto 0);
    inverse : out unsigned(FORMAT.width - 1 downto 0) := (others => '0')
  );
end entity fxnn_number_divider;

architecture rtl of fxnn_number_divider is
  constant IS_FLOAT : boolean  := FORMAT.exponent_bits > 0;
  constant BITS     : positive := quotient_bits(FORMAT);
  constant STAGES   : positive := division_cycles(FORMAT) - 1;
  constant DIGITS   : positive := choose(IS_FLOAT, FORMAT.frac_bits + 1, divisor'length - 1);
  constant POINT    : positive := FORMAT.frac_bits + choose(IS_FLOAT, 0, EXTRA_FRAC_BITS);

  type division is record
    divisor   : unsigned(divisor'range);
    remainder : unsigned(DIGITS downto 0);
    quotient  : unsigned(BITS - 1 downto 0);
  end record division;
  type division_array is array (natural range <>) of division;

  constant BEGINNING : division := ((others => '0'), shift_left(to_unsigned(1, DIGITS + 1), POINT), (others => '0'));

  -- Long division, for this stage's share of the bits.
  function continued (before : division; stage : natural) return division is
    variable remainder  : unsigned(DIGITS downto 0)   := before.remainder;
    variable quotient   : unsigned(BITS - 1 downto 0) := before.quotient;
    variable subtrahend : unsigned(DIGITS - 1 downto 0);
    variable difference : unsigned(DIGITS + 1 downto 0);
  begin
    subtrahend := before.divisor(DIGITS - 1 downto 0);
    if IS_FLOAT then
      subtrahend(DIGITS - 1) := '1';
    end if;
    for place in stage * BITS / STAGES to (stage + 1) * BITS / STAGES - 1 loop
      difference := ('0' & remainder) - subtrahend;
      quotient   := quotient(BITS - 2 downto 0) & not difference(difference'high);
      if difference(difference'high) = '0' then
        remainder := difference(DIGITS downto 0);
      end if;
      remainder := shift_left(remainder, 1);
    end loop;
    return (before.divisor, remainder, quotient);
  end function continued;

  signal divisions : division_array(0 to STAGES) := (others => BEGINNING);
  signal quotient  : unsigned(BITS downto 0);  -- Its lowest bit tells of a remainder
begin
  divisions(0) <= (divisor, BEGINNING.remainder, BEGINNING.quotient);

  each_stage : for stage in 0 to STAGES - 1 generate
    signal next_division : division := BEGINNING;
  begin
    next_division        <= continued(divisions(stage), stage);
    divisions(stage + 1) <= next_division when rising_edge(clk);
  end generate each_stage;

  quotient <= divisions(STAGES).quotient & any(divisions(STAGES).remainder);

  floats : if IS_FLOAT generate
    finish : process (clk)
      variable kind     : float_kind;
      variable headroom : signed(level_width(FORMAT) - 1 downto 0);
      variable kept     : unsigned(quotient'range);
    begin
      if rising_edge(clk) then
        kind     := kind_of(divisions(STAGES).divisor, FORMAT);
        headroom := to_signed(2 * bias(FORMAT) - 1, headroom'length) - level_of(divisions(STAGES).divisor, FORMAT);
        kept     := quotient;
        -- Only the greatest finite level gives a quotient that starts below level 1.
        if headroom(headroom'high) = '1' then
          headroom := (others => '0');
          kept     := '0' & shortened(quotient, BITS);
        end if;
        inverse <= rounded('0', kind, kept, unsigned(headroom), FORMAT);
        if kind = infinite then
          inverse <= (others => '0');
        end if;
      end if;
    end process finish;
  end generate floats;

  fixed_point : if not IS_FLOAT generate
    inverse <= resize(without_last_two(quotient), FORMAT.width) when rising_edge(clk);
  end generate fixed_point;
end architecture rtl;
