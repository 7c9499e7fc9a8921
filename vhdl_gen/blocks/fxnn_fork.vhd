-- Offers each beat to two readers, who take it when they can. Both read the writer's data.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_fork is
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    in_valid : in  std_logic;
    in_ready : out std_logic;
    a_valid  : out std_logic;
    a_ready  : in  std_logic;
    b_valid  : out std_logic;
    b_ready  : in  std_logic
  );
end entity fxnn_fork;

architecture rtl of fxnn_fork is
  signal a_taken, b_taken : std_logic := '0';
  signal a_done, b_done   : std_logic;
begin
  a_valid  <= in_valid and not a_taken;
  b_valid  <= in_valid and not b_taken;
  a_done   <= a_taken or a_ready;
  b_done   <= b_taken or b_ready;
  in_ready <= a_done and b_done;

  remember : process (clk)
  begin
    if rising_edge(clk) then
      a_taken <= in_valid and a_done and not b_done and not rst;
      b_taken <= in_valid and b_done and not a_done and not rst;
    end if;
  end process remember;
end architecture rtl;
