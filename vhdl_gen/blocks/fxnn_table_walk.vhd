-- Gives the entries of a table in turn, and starts again after the last. `index` counts the same steps.
--
-- A long table of a few straight runs, as that of a crop or of padding is, needs no memory: an adder makes the
-- entries, and only those that break a run are compared for.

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

  -- From the entry at this place to the next.
  function rise_at (place : natural) return integer is
  begin
    return AHEAD(place mod OWN'length) - OWN(place mod OWN'length);
  end function rise_at;

  constant USUAL_RISE : integer := rise_at(OWN'high / 2);

  -- The places after which the next entry does not go on with its run. If the table `turns`, each run has its own rise.
  function find_breaks (turns : boolean) return integer_array is
    variable places   : integer_array(OWN'range) := (others => 0);
    variable count    : natural                  := 0;
    variable own_rise : integer                  := choose(turns, rise_at(0), USUAL_RISE);
  begin
    for place in OWN'range loop
      if rise_at(place) /= own_rise or place = OWN'high then
        places(count) := place;
        count         := count + 1;
        own_rise      := choose(turns, rise_at(place + 1), USUAL_RISE);
      end if;
    end loop;
    return places(0 to count - 1);
  end function find_breaks;

  constant PLAIN_BREAKS : integer_array := find_breaks(false);
  constant ANY_BREAKS   : integer_array := find_breaks(true);
  constant HAS_TURNS    : boolean       := 2 * ANY_BREAKS'length < PLAIN_BREAKS'length;
  constant BREAKS       : integer_array := find_breaks(HAS_TURNS);
  constant IS_RUN       : boolean       := (BREAKS'length + 1) * ENTRIES_PER_BREAK <= OWN'length;
  constant SPAN         : natural       := choose(HAS_TURNS, GREATEST - LEAST, abs USUAL_RISE);

  signal current : integer range LEAST to GREATEST := OWN(0);
  signal rise    : integer range -SPAN to SPAN     := choose(HAS_TURNS, rise_at(0), USUAL_RISE);
begin
  entry <= current;

  look_ahead : process (clk)
    variable following : integer range LEAST - SPAN to GREATEST + SPAN;
  begin
    if rising_edge(clk) then
      if rst = '1' then
        current <= OWN(0);
        rise    <= choose(HAS_TURNS, rise_at(0), USUAL_RISE);
      elsif step = '1' then
        if IS_RUN then
          following := current + choose(HAS_TURNS, rise, USUAL_RISE);
          for number in BREAKS'range loop
            if index = BREAKS(number) then
              following := AHEAD(BREAKS(number));
              rise      <= choose(HAS_TURNS, rise_at(BREAKS(number) + 1), USUAL_RISE);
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
