-- For simulation: checks a stream against a file, starting over at each reset.
-- The first calm_samples are taken without stalls, and the cycle in which each of them ends is printed.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

use work.fxnn_pkg.all;
use work.fxnn_tb_pkg.all;

entity fxnn_tb_sink is
  generic (
    FILE_NAME     : string;  -- A beat in binary on each line
    WIDTH         : positive;
    BEATS         : positive;
    SAMPLES       : positive;
    LONGEST_STALL : positive;
    JAM           : positive;  -- The stall that follows the calm samples
    SEED          : positive;
    LINE_BEATS    : natural := 0  -- Of video
  );
  port (
    clk          : in  std_logic;
    rst          : in  std_logic;
    calm_samples : in  natural;
    tvalid       : in  std_logic;
    tready       : out std_logic := '0';
    tdata        : in  std_logic_vector(WIDTH - 1 downto 0);
    tlast        : in  std_logic;
    tuser        : in  std_logic := '0';
    received     : out natural := 0;  -- Whole samples
    failed       : out boolean := false
  );
end entity fxnn_tb_sink;

architecture simulation of fxnn_tb_sink is
  constant PACKET : positive := choose(LINE_BEATS > 0, LINE_BEATS, BEATS);
begin
  check : process (clk)
    file     source   : text;
    variable is_open  : boolean := false;
    variable waiting  : boolean := false;
    variable taken    : natural := 0;
    variable stall    : natural := 0;
    variable cycle    : natural := 0;
    variable reported : integer := -1;
    variable dice     : dice_type := (SEED, 2);
    variable expected : std_logic_vector(WIDTH - 1 downto 0);
  begin
    if rising_edge(clk) then
      if rst = '1' then
        if is_open then
          file_close(source);
        end if;
        file_open(source, FILE_NAME, read_mode);
        is_open := true;
        waiting := false;
        taken   := 0;
        stall   := 0;
        cycle   := 0;
      else
        if tvalid = '1' and not waiting and taken < SAMPLES * BEATS then
          read_beat(source, expected);
        end if;
        -- A beat is checked in every cycle of a stall, since it must not change or vanish.
        if (tvalid /= '0' or waiting) and reported /= taken / BEATS and
          (tvalid /= '1' or tdata /= expected or tlast /= to_logic(taken mod PACKET = PACKET - 1) or
          tuser /= to_logic(LINE_BEATS > 0 and taken mod BEATS = 0) or taken >= SAMPLES * BEATS) then
          reported := taken / BEATS;
          failed   <= true;
          say("mismatch in sample " & integer'image(reported) & ", beat " & integer'image(taken mod BEATS) &
              " of " & FILE_NAME);
        end if;
        waiting := tvalid = '1' and stall > 0;
        if stall > 0 then
          stall := stall - 1;
        elsif tvalid = '1' then
          taken := taken + 1;
          if taken mod BEATS = 0 and taken <= calm_samples * BEATS then
            say("sample " & integer'image(taken / BEATS - 1) & " ends in cycle " & integer'image(cycle));
          end if;
          if taken = calm_samples * BEATS then
            stall := JAM;
          elsif taken > calm_samples * BEATS then
            draw_stall(dice, BEATS, LONGEST_STALL, stall);
          end if;
        end if;
        cycle := cycle + 1;
      end if;
      tready   <= to_logic(stall = 0);
      received <= taken / BEATS;
    end if;
  end process check;
end architecture simulation;
