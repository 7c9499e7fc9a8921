-- The counters of nested loops, the innermost first.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_loops is
  generic (
    COUNTS : integer_array
  );
  port (
    clk     : in  std_logic;
    rst     : in  std_logic;
    step    : in  std_logic;
    at_end  : out std_logic_vector(COUNTS'range);
    indices : out integer_array(COUNTS'range)
  );
end entity fxnn_loops;

architecture rtl of fxnn_loops is
  signal ended : std_logic_vector(COUNTS'range);
begin
  at_end <= ended;

  each_loop : for level in COUNTS'range generate
    signal index : natural range 0 to COUNTS(level) - 1 := 0;
  begin
    ended(level)   <= to_logic(COUNTS(level) = 1 or index = COUNTS(level) - 1);
    indices(level) <= index;

    count : process (clk)
      variable carry : std_logic;
    begin
      if rising_edge(clk) then
        carry := step;
        for inner in COUNTS'low to level - 1 loop
          carry := carry and ended(inner);
        end loop;
        if rst = '1' then
          index <= 0;
        elsif carry = '1' then
          index <= next_count(index, COUNTS(level));
        end if;
      end if;
    end process count;
  end generate each_loop;
end architecture rtl;
