-- An AXI4-Stream video master: tuser starts a frame, and tlast ends a line. Zeros fill tdata up to whole bytes.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_video_output is
  generic (
    LINES      : positive;
    LINE_BEATS : positive;
    LANES      : positive;
    WIDTH      : positive;
    IS_SIGNED  : boolean;
    SLOT_WIDTH : positive;
    LATENCY    : integer := ANY_LATENCY
  );
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    in_valid : in  std_logic;
    in_ready : out std_logic;
    in_data  : in  std_logic_vector(LANES * WIDTH - 1 downto 0);
    tvalid   : out std_logic;
    tready   : in  std_logic;
    tdata    : out std_logic_vector((LANES * SLOT_WIDTH + 7) / 8 * 8 - 1 downto 0);
    tuser    : out std_logic;
    tlast    : out std_logic
  );
end entity fxnn_video_output;

architecture rtl of fxnn_video_output is
  signal row              : natural range 0 to LINES - 1 := 0;
  signal at_start         : std_logic                    := '1';
  signal valid, ends_line : std_logic;
  signal slots            : std_logic_vector(LANES * SLOT_WIDTH - 1 downto 0);

  constant IS_ON_TIME : boolean := has_latency("fxnn_video_output", LATENCY, 0);
begin
  tvalid <= valid;
  tuser  <= at_start;
  tdata  <= std_logic_vector(resize(unsigned(slots), tdata'length));

  each_line : entity work.fxnn_axis_output
    generic map (
      BEATS      => LINE_BEATS,
      LANES      => LANES,
      WIDTH      => WIDTH,
      IS_SIGNED  => IS_SIGNED,
      SLOT_WIDTH => SLOT_WIDTH
    )
    port map (
      clk      => clk,
      rst      => rst,
      in_valid => in_valid,
      in_ready => in_ready,
      in_data  => in_data,
      tvalid   => valid,
      tready   => tready,
      tdata    => slots,
      tkeep    => open,
      tlast    => tlast,
      finished => ends_line
    );

  count : process (clk)
  begin
    if rising_edge(clk) then
      if rst = '1' then
        row      <= 0;
        at_start <= '1';
      elsif valid = '1' and tready = '1' then
        at_start <= ends_line and to_logic(row = LINES - 1);
        if ends_line = '1' then
          row <= next_count(row, LINES);
        end if;
      end if;
    end if;
  end process count;
end architecture rtl;
