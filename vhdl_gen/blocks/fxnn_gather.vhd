-- Each lane of the result is the lane of the input that PICKS names, or zero for -1. It has no register on its way.
-- With several TURNS, PICKS holds a list for each, and each list serves for WORDS beats.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_gather is
  generic (
    IN_LANES  : positive;
    OUT_LANES : positive;
    WIDTH     : positive;
    PICKS     : integer_array;
    TURNS     : positive := 1;
    WORDS     : positive := 1;
    LATENCY   : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(IN_LANES * WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(OUT_LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_gather;

architecture rtl of fxnn_gather is
  function picked (data : std_logic_vector; turn : natural) return std_logic_vector is
    variable lanes : std_logic_vector(OUT_LANES * WIDTH - 1 downto 0) := (others => '0');
    variable pick  : integer;
  begin
    for lane in 0 to OUT_LANES - 1 loop
      pick := PICKS(PICKS'low + turn * OUT_LANES + lane);
      if pick >= 0 then
        lanes((lane + 1) * WIDTH - 1 downto lane * WIDTH) := data((pick + 1) * WIDTH - 1 downto pick * WIDTH);
      end if;
    end loop;
    return lanes;
  end function picked;

  constant IS_ON_TIME : boolean := has_latency("fxnn_gather", LATENCY, 0);
begin
  in_ready  <= out_ready;
  out_valid <= in_valid;

  one_turn : if TURNS = 1 generate
    out_data <= picked(in_data, 0);
  end generate one_turn;

  several_turns : if TURNS > 1 generate
    signal word : natural range 0 to WORDS - 1 := 0;
    signal turn : natural range 0 to TURNS - 1 := 0;
  begin
    choose_list : process (in_data, turn)
    begin
      out_data <= picked(in_data, 0);
      for later in 1 to TURNS - 1 loop
        if turn = later then
          out_data <= picked(in_data, later);
        end if;
      end loop;
    end process choose_list;

    count : process (clk)
    begin
      if rising_edge(clk) then
        if rst = '1' then
          word <= 0;
          turn <= 0;
        elsif in_valid = '1' and out_ready = '1' then
          word <= next_count(word, WORDS);
          if word = WORDS - 1 then
            turn <= next_count(turn, TURNS);
          end if;
        end if;
      end if;
    end process count;
  end generate several_turns;
end architecture rtl;
