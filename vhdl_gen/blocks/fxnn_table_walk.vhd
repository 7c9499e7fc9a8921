-- Gives the entries of a table in turn, and starts again after the last. `index` counts the same steps.
--
-- A long table that mostly rises by one step, as that of a crop does, needs no memory: an adder makes the
-- entries, and only the few that break the run are compared for.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_table_walk is
  generic (
    TABLE    : integer_array;
    LEAST    : integer;
    GREATEST : integer
  );
  port (
    clk   : in  std_logic;
    rst   : in  std_logic;
    step  : in  std_logic;
    index : in  integer;
    entry : out integer range LEAST to GREATEST
  );
end entity fxnn_table_walk;

architecture rtl of fxnn_table_walk is
  constant ENTRIES_PER_BREAK : positive := 32;  -- So many take as much logic as one comparison.

  constant OWN    : integer_array(0 to TABLE'length - 1) := TABLE;
  constant AHEAD  : integer_array(OWN'length downto 0)   := rotated(OWN);
  constant MIDDLE : natural                              := OWN'high / 2;
  constant RISE   : integer                              := AHEAD(MIDDLE) - OWN(MIDDLE);

  -- The places after which the next entry is not RISE more.
  function find_breaks return integer_array is
    variable places : integer_array(OWN'range) := (others => 0);
    variable count  : natural                  := 0;
  begin
    for place in OWN'range loop
      if AHEAD(place) /= OWN(place) + RISE or place = OWN'high then
        places(count) := place;
        count         := count + 1;
      end if;
    end loop;
    return places(0 to count - 1);
  end function find_breaks;

  constant BREAKS : integer_array := find_breaks;
  constant IS_RUN : boolean       := (BREAKS'length + 1) * ENTRIES_PER_BREAK <= OWN'length;

  signal current : integer range LEAST to GREATEST := OWN(0);
begin
  entry <= current;

  look_ahead : process (clk)
    variable following : integer range LEAST - abs RISE to GREATEST + abs RISE;
  begin
    if rising_edge(clk) then
      if rst = '1' then
        current <= OWN(0);
      elsif step = '1' then
        if IS_RUN then
          following := current + RISE;
          for number in BREAKS'range loop
            if index = BREAKS(number) then
              following := AHEAD(BREAKS(number));
            end if;
          end loop;
          current <= following;
        else
          current <= AHEAD(index);
        end if;
      end if;
    end if;
  end process look_ahead;
end architecture rtl;
