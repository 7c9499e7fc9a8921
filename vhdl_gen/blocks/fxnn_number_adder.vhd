-- Adds in two cycles, and can start in every one. The sum stays until the next.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_number_pkg.all;

entity fxnn_number_adder is
  generic (
    FORMAT : number_format
  );
  port (
    clk     : in  std_logic;
    starts  : in  boolean;
    a, b    : in  unsigned(wide_width(FORMAT) - 1 downto 0);
    is_wide : in  boolean;
    sum     : out unsigned(wide_width(FORMAT) - 1 downto 0) := (others => '0')
  );
end entity fxnn_number_adder;

architecture rtl of fxnn_number_adder is
  signal in_second : boolean := false;
begin
  in_second <= starts when rising_edge(clk);

  floats : if FORMAT.exponent_bits > 0 generate
    -- With a carry above the mantissa, and three bits below.
    signal digits : unsigned(FORMAT.frac_bits + 4 downto 0);
    signal top    : signed(level_width(FORMAT) - 1 downto 0);
    signal sign   : std_logic;
    signal kind   : float_kind;
  begin
    compute : process (clk)
      variable greater, lesser : unsigned(a'range);
      variable gap             : signed(top'range);
      variable opposed         : std_logic;
      variable addend          : unsigned(digits'range);
      variable total           : unsigned(digits'length downto 0);
    begin
      if rising_edge(clk) then
        if starts then
          greater := a;
          lesser  := b;
          gap     := level_of(a, FORMAT) - level_of(b, FORMAT);
          if magnitude(b) > magnitude(a) then
            greater := b;
            lesser  := a;
            gap     := level_of(b, FORMAT) - level_of(a, FORMAT);
          end if;
          opposed := a(a'high) xor b(b'high);
          addend  := '0' & shifted_down(mantissa(lesser, FORMAT) & "000", resize(unsigned(gap), FORMAT.exponent_bits));
          -- One adder subtracts too: the lowest bits bring the carry in.
          total   := ('0' & mantissa(greater, FORMAT) & "0001") + ((addend xor (addend'range => opposed)) & opposed);
          digits  <= total(total'high downto 1);
          top     <= level_of(greater, FORMAT) + 1;
          sign    <= greater(greater'high) and not (opposed and to_logic(magnitude(a) = magnitude(b)));
          kind    <= kind_of(greater, FORMAT);
          if opposed = '1' and kind_of(lesser, FORMAT) = infinite then
            kind <= not_a_number;
          end if;
        end if;
        if in_second then
          sum <= rounded(sign, kind, raised(digits, top, FORMAT), FORMAT);
        end if;
      end if;
    end process compute;
  end generate floats;

  fixed_point : if FORMAT.exponent_bits = 0 generate
    signal exact_sum : signed(a'length downto 0);
    signal was_wide  : boolean;
  begin
    compute : process (clk)
    begin
      if rising_edge(clk) then
        if starts then
          exact_sum <= resize(signed(a), exact_sum'length) + signed(b);
          was_wide  <= is_wide;
        end if;
        if in_second then
          sum <= saturated(exact_sum, was_wide, FORMAT);
        end if;
      end if;
    end process compute;
  end generate fixed_point;
end architecture rtl;
