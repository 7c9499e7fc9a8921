-- Gathers PARTS beats into one, the first lowest.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_deserializer is
  generic (
    PARTS : positive range 2 to positive'high;
    WIDTH : positive
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(PARTS * WIDTH - 1 downto 0)
  );
end entity fxnn_deserializer;

architecture rtl of fxnn_deserializer is
  signal held  : std_logic_vector(PARTS * WIDTH - 1 downto 0);
  signal part  : natural range 0 to PARTS - 1 := 0;
  signal valid : std_logic                    := '0';
begin
  in_ready  <= out_ready or not valid;
  out_valid <= valid;
  out_data  <= held;

  gather : process (clk)
  begin
    if rising_edge(clk) then
      valid <= valid and not out_ready;
      if in_valid = '1' and (valid = '0' or out_ready = '1') then
        held  <= in_data & held(held'high downto WIDTH);
        part  <= next_count(part, PARTS);
        valid <= to_logic(part = PARTS - 1);
      end if;
      if rst = '1' then
        valid <= '0';
        part  <= 0;
      end if;
    end if;
  end process gather;
end architecture rtl;
