-- The NPU's registers on AXI4-Lite, for a processor beside it. The design's README lists them.
--
-- The processor may send samples and take answers here, in place of the streams.
-- Stopping waits until the memory is idle, since a burst on AXI4 must not be cut off.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_npu_registers is
  generic (
    IDENTITY : std_logic_vector(63 downto 0)
  );
  port (
    clk     : in  std_logic;
    rst     : in  std_logic;
    awaddr  : in  std_logic_vector(4 downto 0);
    awvalid : in  std_logic;
    awready : out std_logic;
    wdata   : in  std_logic_vector(31 downto 0);
    wstrb   : in  std_logic_vector(3 downto 0);
    wvalid  : in  std_logic;
    wready  : out std_logic;
    bresp   : out std_logic_vector(1 downto 0) := "00";
    bvalid  : out std_logic;
    bready  : in  std_logic;
    araddr  : in  std_logic_vector(4 downto 0);
    arvalid : in  std_logic;
    arready : out std_logic;
    rdata   : out std_logic_vector(31 downto 0) := (others => '0');
    rresp   : out std_logic_vector(1 downto 0);
    rvalid  : out std_logic;
    rready  : in  std_logic;
    irq     : out std_logic := '0';

    runs_alone     : in  std_logic;
    memory_is_idle : in  std_logic;  -- And the core asks nothing of it.
    memory_failed  : in  std_logic;
    misframed      : in  std_logic;
    core_reset     : out std_logic;
    base           : out std_logic_vector(31 downto 0);

    serves_streams : out std_logic;
    in_valid       : out std_logic;
    in_ready       : in  std_logic;
    in_data        : out std_logic_vector(7 downto 0);
    out_valid      : in  std_logic;
    out_ready      : out std_logic;
    out_data       : in  std_logic_vector(7 downto 0)
  );
end entity fxnn_npu_registers;

architecture rtl of fxnn_npu_registers is
  constant IDENTITY_LOW  : natural := 0;
  constant IDENTITY_HIGH : natural := 1;
  constant CONTROL       : natural := 2;
  constant STATUS        : natural := 3;
  constant IMAGE_BASE    : natural := 4;
  constant SEND_WORD     : natural := 5;
  constant SEND_BYTE     : natural := 6;
  constant RECEIVE       : natural := 7;

  constant OKAY   : std_logic_vector(1 downto 0) := "00";
  constant SLVERR : std_logic_vector(1 downto 0) := "10";

  signal writes, reads, has_response, has_data : std_logic := '0';
  signal write_at, read_at                     : unsigned(2 downto 0);
  signal runs, serves, is_running, is_stopped  : std_logic := '0';
  signal interrupts                            : std_logic := '0';
  signal image_at, sending                     : std_logic_vector(31 downto 0) := (others => '0');
  signal unsent                                : natural range 0 to 4 := 0;  -- Bytes
begin
  writes   <= awvalid and wvalid and not has_response;
  awready  <= writes;
  wready   <= writes;
  bvalid   <= has_response;
  reads    <= arvalid and not has_data;
  arready  <= not has_data;
  rvalid   <= has_data;
  rresp    <= OKAY;
  write_at <= unsigned(awaddr(4 downto 2));
  read_at  <= unsigned(araddr(4 downto 2));

  is_stopped     <= not (runs or runs_alone) and (memory_is_idle or not is_running);
  core_reset     <= rst or is_stopped;
  base           <= image_at;
  serves_streams <= serves;
  in_valid       <= to_logic(unsent /= 0);
  in_data        <= sending(7 downto 0);
  out_ready      <= reads and to_logic(read_at = RECEIVE);

  serve : process (clk)
  begin
    if rising_edge(clk) then
      has_response <= writes or (has_response and not bready);
      has_data     <= reads or (has_data and not rready);
      is_running   <= not is_stopped;
      irq          <= interrupts and ((out_valid and serves) or memory_failed or misframed);
      if unsent /= 0 and in_ready = '1' and serves = '1' then
        sending <= x"00" & sending(31 downto 8);
        unsent  <= unsent - 1;
      end if;

      if writes = '1' then
        bresp <= OKAY;
        if wstrb /= "1111" then
          bresp <= SLVERR;
        elsif write_at = CONTROL then
          runs       <= wdata(0);
          serves     <= wdata(1);
          interrupts <= wdata(2);
        elsif write_at = IMAGE_BASE and is_running = '0' and wdata(1 downto 0) = "00" then
          image_at <= wdata;
        elsif (write_at = SEND_WORD or write_at = SEND_BYTE) and unsent = 0 then
          sending <= wdata;
          unsent  <= choose(write_at = SEND_WORD, 4, 1);
        else
          bresp <= SLVERR;
        end if;
      end if;

      if reads = '1' then
        rdata <= (others => '0');
        if read_at = IDENTITY_LOW then
          rdata <= IDENTITY(31 downto 0);
        elsif read_at = IDENTITY_HIGH then
          rdata <= IDENTITY(63 downto 32);
        elsif read_at = CONTROL then
          rdata(2 downto 0) <= interrupts & serves & runs;
        elsif read_at = STATUS then
          rdata(3 downto 0) <= memory_failed & misframed & to_logic(unsent = 0) & is_running;
        elsif read_at = IMAGE_BASE then
          rdata <= image_at;
        elsif read_at = RECEIVE then
          rdata(8 downto 0) <= (out_valid and serves) & out_data;
        end if;
      end if;

      if rst = '1' or is_stopped = '1' then
        unsent <= 0;
      end if;
      if rst = '1' then
        has_response <= '0';
        has_data     <= '0';
        runs         <= '0';
        serves       <= '0';
        interrupts   <= '0';
        is_running   <= '0';
        image_at     <= (others => '0');
      end if;
    end if;
  end process serve;
end architecture rtl;
