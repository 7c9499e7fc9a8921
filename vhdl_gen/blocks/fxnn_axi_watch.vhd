-- Tells when a port of AXI4 or AXI4-Lite `is_idle`, with no transfer under way,
-- and when it `is_quiet`, with none on offer either. It `may_shut` while no write is half sent.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_axi_watch is
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    awvalid  : in  std_logic;
    awready  : in  std_logic;
    wvalid   : in  std_logic;
    wready   : in  std_logic;
    wlast    : in  std_logic := '1';
    bvalid   : in  std_logic;
    bready   : in  std_logic;
    arvalid  : in  std_logic;
    arready  : in  std_logic;
    rvalid   : in  std_logic;
    rready   : in  std_logic;
    rlast    : in  std_logic := '1';
    may_shut : out std_logic;
    is_idle  : out std_logic;
    is_quiet : out std_logic
  );
end entity fxnn_axi_watch;

architecture rtl of fxnn_axi_watch is
  subtype count_type is unsigned(5 downto 0);

  function after_cycle (count : count_type; opens, closes : std_logic) return count_type is
  begin
    return count + unsigned'(0 => opens) - unsigned'(0 => closes);
  end function after_cycle;

  signal addresses, bursts, reads : count_type := (others => '0');  -- That still wait for their answers
  signal in_burst                 : std_logic  := '0';
  signal idle                     : std_logic;
begin
  idle     <= to_logic((addresses or bursts or reads) = 0) and not in_burst;
  may_shut <= to_logic(addresses = bursts) and not in_burst;
  is_idle  <= idle;
  is_quiet <= idle and not (awvalid or wvalid or arvalid);

  watch : process (clk)
  begin
    if rising_edge(clk) then
      addresses <= after_cycle(addresses, awvalid and awready, bvalid and bready);
      bursts    <= after_cycle(bursts, wvalid and wready and wlast, bvalid and bready);
      reads     <= after_cycle(reads, arvalid and arready, rvalid and rready and rlast);
      if wvalid = '1' and wready = '1' then
        in_burst <= not wlast;
      end if;
      if rst = '1' then
        addresses <= (others => '0');
        bursts    <= (others => '0');
        reads     <= (others => '0');
        in_burst  <= '0';
      end if;
    end if;
  end process watch;
end architecture rtl;
