-- For simulation: an AXI4-Lite master that makes the writes in a file, each a 32-bit address and data in binary.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

use work.fxnn_tb_pkg.all;

entity fxnn_tb_loader is
  generic (
    FILE_NAME     : string;
    ADDRESS_WIDTH : positive
  );
  port (
    clk     : in  std_logic;
    start   : in  std_logic;
    loaded  : out boolean := false;
    awaddr  : out std_logic_vector(ADDRESS_WIDTH - 1 downto 0) := (others => '0');
    awvalid : out std_logic := '0';
    awready : in  std_logic;
    wdata   : out std_logic_vector(31 downto 0) := (others => '0');
    wstrb   : out std_logic_vector(3 downto 0) := "1111";
    wvalid  : out std_logic := '0';
    wready  : in  std_logic;
    bresp   : in  std_logic_vector(1 downto 0);
    bvalid  : in  std_logic;
    bready  : out std_logic := '1'
  );
end entity fxnn_tb_loader;

architecture simulation of fxnn_tb_loader is
begin
  write_all : process
    file     source : text open read_mode is FILE_NAME;
    variable entry  : std_logic_vector(63 downto 0);
  begin
    wait until rising_edge(clk) and start = '1';
    while not endfile(source) loop
      read_beat(source, entry);
      awaddr  <= entry(ADDRESS_WIDTH + 31 downto 32);
      wdata   <= entry(31 downto 0);
      awvalid <= '1';
      wvalid  <= '1';
      wait until rising_edge(clk) and awready = '1' and wready = '1';
      awvalid <= '0';
      wvalid  <= '0';
      wait until rising_edge(clk) and bvalid = '1';
      assert bresp = "00" report "A write was refused." severity failure;
    end loop;
    loaded <= true;
    wait;
  end process write_all;
end architecture simulation;
