-- A memory that starts as zeros, with a port to write and a registered one to read.
-- Reading a word in the cycle that writes it gives no certain value.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_ram is
  generic (
    DEPTH : positive;
    WIDTH : positive;
    STYLE : string
  );
  port (
    clk      : in  std_logic;
    writes   : in  boolean;
    write_at : in  natural range 0 to DEPTH - 1;
    written  : in  unsigned(WIDTH - 1 downto 0);
    read_at  : in  natural range 0 to DEPTH - 1;
    word     : out unsigned(WIDTH - 1 downto 0) := (others => '0')
  );
end entity fxnn_ram;

architecture rtl of fxnn_ram is
  type memory_type is array (0 to DEPTH - 1) of unsigned(WIDTH - 1 downto 0);

  signal ram : memory_type := (others => (others => '0'));
  attribute ram_style of ram    : signal is STYLE;
  attribute syn_ramstyle of ram : signal is STYLE;
begin
  access_words : process (clk)
  begin
    if rising_edge(clk) then
      if writes then
        ram(write_at) <= written;
      end if;
      word <= ram(read_at);
    end if;
  end process access_words;
end architecture rtl;
