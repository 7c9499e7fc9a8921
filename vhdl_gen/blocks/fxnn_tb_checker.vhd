-- For simulation: checks a stream against a file, whose lines hold a sample's number in 20 bits and then a word.
-- Unless it is calm, it stalls at random.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

use work.fxnn_pkg.all;
use work.fxnn_tb_pkg.all;

entity fxnn_tb_checker is
  generic (
    FILE_NAME : string;
    WIDTH     : positive
  );
  port (
    clk    : in  std_logic;
    rst    : in  std_logic;
    calm   : in  boolean;
    valid  : in  std_logic;
    ready  : out std_logic := '0';
    data   : in  std_logic_vector(WIDTH - 1 downto 0);
    taken  : out natural := 0;
    done   : out boolean := false;
    failed : out boolean := false
  );
end entity fxnn_tb_checker;

architecture simulation of fxnn_tb_checker is
begin
  check : process
    file     source   : text open read_mode is FILE_NAME;
    variable expected : std_logic_vector(WIDTH + 19 downto 0);
    variable dice     : dice_type := (1, 3);
    variable stall    : natural;
    variable count    : natural   := 0;
  begin
    wait until rising_edge(clk) and rst = '0';
    while not endfile(source) loop
      read_beat(source, expected);
      ready <= '1';
      wait until rising_edge(clk) and valid = '1';
      if data /= expected(WIDTH - 1 downto 0) then
        say("mismatch in sample " & integer'image(to_integer(unsigned(expected(WIDTH + 19 downto WIDTH)))));
        failed <= true;
      end if;
      count := count + 1;
      taken <= count;
      draw_stall(dice, 20, 20, stall);
      for cycle in 1 to choose(calm, 0, stall) loop
        ready <= '0';
        wait until rising_edge(clk);
      end loop;
    end loop;
    done <= true;
    wait;
  end process check;
end architecture simulation;
