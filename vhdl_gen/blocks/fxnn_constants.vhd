-- Gives a word of constants for each beat of a stream, in the cycle after its step. The words repeat after BEATS.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_constants is
  generic (
    BEATS  : positive;
    LANES  : positive;
    WIDTH  : positive;
    VALUES : integer_array;
    STYLE  : string
  );
  port (
    clk  : in  std_logic;
    rst  : in  std_logic;
    step : in  std_logic;
    data : out std_logic_vector(LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_constants;

architecture rtl of fxnn_constants is
  signal beat : natural range 0 to BEATS - 1 := 0;
begin
  fixed : if BEATS = 1 generate
    each_lane : for lane in 0 to LANES - 1 generate
      data((lane + 1) * WIDTH - 1 downto lane * WIDTH) <= std_logic_vector(value_of(VALUES, lane, WIDTH));
    end generate each_lane;
  end generate fixed;

  changing : if BEATS > 1 generate
    words : entity work.fxnn_memory
      generic map (
        DEPTH  => BEATS,
        LANES  => LANES,
        WIDTH  => WIDTH,
        VALUES => VALUES,
        STYLE  => STYLE
      )
      port map (
        clk     => clk,
        enable  => step,
        address => beat,
        data    => data
      );

    count : process (clk)
    begin
      if rising_edge(clk) then
        if rst = '1' then
          beat <= 0;
        elsif step = '1' then
          beat <= next_count(beat, BEATS);
        end if;
      end if;
    end process count;
  end generate changing;
end architecture rtl;
