-- START plus the sum of each index of fxnn_loops times its stride, kept up to date with one adder.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_tracker is
  generic (
    COUNTS  : integer_array;
    STRIDES : integer_array;  -- None is negative
    START   : integer
  );
  port (
    clk    : in  std_logic;
    rst    : in  std_logic;
    step   : in  std_logic;
    at_end : in  std_logic_vector(COUNTS'range);
    value  : out integer
  );
end entity fxnn_tracker;

architecture rtl of fxnn_tracker is
  -- What the loops inside a level have added when they end.
  function reach (level : natural) return natural is
    variable total : natural := 0;
  begin
    for inner in 0 to level - 1 loop
      total := total + (COUNTS(COUNTS'low + inner) - 1) * STRIDES(STRIDES'low + inner);
    end loop;
    return total;
  end function reach;

  constant LOOPS : positive := COUNTS'length;
  constant WIDTH : positive := levels(reach(LOOPS) + abs START + 1) + 1;

  signal current : signed(WIDTH - 1 downto 0) := to_signed(START, WIDTH);
begin
  value <= to_integer(current);

  track : process (clk)
    variable jump : integer;
  begin
    if rising_edge(clk) then
      if rst = '1' then
        current <= to_signed(START, WIDTH);
      elsif step = '1' then
        jump := -reach(LOOPS);
        for level in LOOPS - 1 downto 0 loop
          if at_end(COUNTS'low + level) = '0' then
            jump := STRIDES(STRIDES'low + level) - reach(level);
          end if;
        end loop;
        current <= current + to_signed(jump, WIDTH);
      end if;
    end if;
  end process track;
end architecture rtl;
