-- Clears the lowest bits of each channel. If a beat holds all the channels it is only wires, and synthesis removes
-- the logic behind those bits.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_truncate is
  generic (
    LANES   : positive;
    WIDTH   : positive;
    DROPPED : integer_array;  -- For each channel
    LATENCY : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(LANES * WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_truncate;

architecture rtl of fxnn_truncate is
  constant BEATS : positive := larger(DROPPED'length / LANES, 1);

  signal beat : natural range 0 to BEATS - 1 := 0;

  constant IS_ON_TIME : boolean := has_latency("fxnn_truncate", LATENCY, 0);
begin
  out_valid <= in_valid;
  in_ready  <= out_ready;

  count : process (clk)
  begin
    if rising_edge(clk) then
      if rst = '1' then
        beat <= 0;
      elsif in_valid = '1' and out_ready = '1' then
        beat <= next_count(beat, BEATS);
      end if;
    end if;
  end process count;

  each_lane : for lane in 0 to LANES - 1 generate
    clear : process (in_data, beat)
      variable value : std_logic_vector(WIDTH - 1 downto 0);
      variable bits  : natural;
    begin
      value := in_data((lane + 1) * WIDTH - 1 downto lane * WIDTH);
      for index in 0 to BEATS - 1 loop
        bits := DROPPED(DROPPED'low + (index * LANES + lane) mod DROPPED'length);
        if bits > 0 then
          if BEATS = 1 or beat = index then
            value(bits - 1 downto 0) := (others => '0');
          end if;
        end if;
      end loop;
      out_data((lane + 1) * WIDTH - 1 downto lane * WIDTH) <= value;
    end process clear;
  end generate each_lane;
end architecture rtl;
