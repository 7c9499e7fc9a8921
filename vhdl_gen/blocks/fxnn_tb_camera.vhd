-- For simulation: sends a file's video, with its broken lines and frames, and starts over at each reset.
-- The first calm_samples go without stalls, and the others with stalls and blanking.

library ieee;
use ieee.std_logic_1164.all;
use std.textio.all;

use work.fxnn_pkg.all;
use work.fxnn_tb_pkg.all;

entity fxnn_tb_camera is
  generic (
    -- A beat in binary on each line: whether a fault came before, whether a sample ends, tuser, tlast and tdata
    FILE_NAME     : string;
    WIDTH         : positive;
    BEATS         : positive;
    SAMPLES       : positive;
    LONGEST_STALL : positive;
    SEED          : positive
  );
  port (
    clk          : in  std_logic;
    rst          : in  std_logic;
    calm_samples : in  natural;
    tvalid       : out std_logic := '0';
    tready       : in  std_logic;
    tdata        : out std_logic_vector(WIDTH - 1 downto 0) := (others => '0');
    tuser        : out std_logic := '0';
    tlast        : out std_logic := '0';
    misframed    : in  std_logic;
    failed       : out boolean := false
  );
end entity fxnn_tb_camera;

architecture simulation of fxnn_tb_camera is
  constant BLANKING : positive := 7;
begin
  send : process (clk)
    file     source  : text;
    variable is_open : boolean := false;
    variable offered : boolean := false;
    variable sent    : natural := 0;  -- Samples
    variable stall   : natural := 0;
    variable dice    : dice_type := (SEED, 1);
    variable beat    : std_logic_vector(WIDTH + 3 downto 0);

    alias had_fault    : std_logic is beat(WIDTH + 3);
    alias ends_sample  : std_logic is beat(WIDTH + 2);
    alias starts_frame : std_logic is beat(WIDTH + 1);
    alias ends_line    : std_logic is beat(WIDTH);
  begin
    if rising_edge(clk) then
      if rst = '1' then
        if is_open then
          file_close(source);
        end if;
        file_open(source, FILE_NAME, read_mode);
        is_open := true;
        offered := false;
        sent    := 0;
        stall   := 0;
      elsif offered and tready = '1' then
        if starts_frame = '1' and misframed /= had_fault then
          failed <= true;
          say("wrong flag before sample " & integer'image(sent));
        end if;
        offered := false;
        sent    := sent + choose(ends_sample = '1', 1, 0);
        if sent >= calm_samples then
          draw_stall(dice, BEATS, LONGEST_STALL, stall);
          stall := stall + choose(ends_line = '1' and sent mod 2 = 0, BLANKING, 0);
        end if;
      end if;
      if stall > 0 then
        stall := stall - 1;
      elsif not offered and sent < SAMPLES then
        read_beat(source, beat);
        offered := true;
        tdata   <= beat(tdata'range);
        tuser   <= starts_frame;
        tlast   <= ends_line;
      end if;
      tvalid <= to_logic(offered);
    end if;
  end process send;
end architecture simulation;
