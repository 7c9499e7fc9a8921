-- An AXI4-Lite slave that passes whole 32-bit writes to the load bus. Reads give zero.
-- A write of fewer than four bytes is answered with SLVERR, and changes nothing.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_axi_lite is
  generic (
    ADDRESS_WIDTH : positive range 3 to 32
  );
  port (
    clk     : in  std_logic;
    rst     : in  std_logic;
    awaddr  : in  std_logic_vector(ADDRESS_WIDTH - 1 downto 0);
    awvalid : in  std_logic;
    awready : out std_logic;
    wdata   : in  std_logic_vector(31 downto 0);
    wstrb   : in  std_logic_vector(3 downto 0);
    wvalid  : in  std_logic;
    wready  : out std_logic;
    bresp   : out std_logic_vector(1 downto 0);
    bvalid  : out std_logic;
    bready  : in  std_logic;
    araddr  : in  std_logic_vector(ADDRESS_WIDTH - 1 downto 0);
    arvalid : in  std_logic;
    arready : out std_logic;
    rdata   : out std_logic_vector(31 downto 0);
    rresp   : out std_logic_vector(1 downto 0);
    rvalid  : out std_logic;
    rready  : in  std_logic;
    load    : out load_bus := NO_LOAD
  );
end entity fxnn_axi_lite;

architecture rtl of fxnn_axi_lite is
  signal accepting, answering, reading : std_logic := '0';
begin
  awready <= accepting;
  wready  <= accepting;
  bvalid  <= answering;
  arready <= not reading;
  rvalid  <= reading;
  rdata   <= (others => '0');
  rresp   <= "00";

  serve : process (clk)
  begin
    if rising_edge(clk) then
      accepting  <= awvalid and wvalid and not accepting and not answering and not rst;
      answering  <= (accepting or (answering and not bready)) and not rst;
      reading    <= ((arvalid and not reading) or (reading and not rready)) and not rst;
      load.valid <= accepting and to_logic(wstrb = "1111");
      if accepting = '1' then
        load.address <= resize(unsigned(awaddr(ADDRESS_WIDTH - 1 downto 2)), 30);
        load.data    <= wdata;
        bresp        <= to_logic(wstrb /= "1111") & '0';
      end if;
    end if;
  end process serve;
end architecture rtl;
